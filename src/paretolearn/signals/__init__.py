"""Windows of recordings: cutting them, and choosing their features."""
