"""The model as the user declared it: its entries, its tensors, and how it is made."""
