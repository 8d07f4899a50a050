"""Python's objects: remembers them, sees what changes, and puts them back."""
