"""How each target computes the features of a window."""
