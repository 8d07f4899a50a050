"""What is checked at some sizes, because it cannot be proved for all."""
