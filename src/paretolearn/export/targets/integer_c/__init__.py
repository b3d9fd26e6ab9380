"""C99 in integers, for a model that was fitted for a device."""
