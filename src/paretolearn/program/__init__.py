"""A model as a small program: the one object that is validated, costed, stored and exported."""
