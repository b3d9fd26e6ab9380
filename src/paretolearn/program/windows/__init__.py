"""Reading a window of samples: its features, and what they take on a chip."""
