"""Text for shell scripts."""

visibility("//rules/...")

def quote(word):
    return "'" + word.replace("'", "'\\''") + "'"
