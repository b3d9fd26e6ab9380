"""Columns of free text: recognising them, and choosing their terms."""
