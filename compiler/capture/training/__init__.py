"""What capture adds for a program with a backward pass."""
