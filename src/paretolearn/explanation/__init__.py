"""What a program does, and why a row gets its answer, in the user's own columns."""
