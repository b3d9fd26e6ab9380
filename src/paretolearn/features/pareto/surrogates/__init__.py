"""Cheap losses that behave like the user's model."""
