"""A picked model in another language: it becomes one `Program`, and a target prints that."""
