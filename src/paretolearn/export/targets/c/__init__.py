"""C99 that takes floats."""
