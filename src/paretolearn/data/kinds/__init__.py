"""The kinds of column: how each is written, recognised and read."""
