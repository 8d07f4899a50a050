"""Text for shell scripts."""

def quote(word):
    return "'" + word.replace("'", "'\\''") + "'"
