"""Teachers, and the rows on which they teach small models."""
