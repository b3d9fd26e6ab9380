"""Events on a stream: the streams to learn from and to validate on, and when to fire."""
