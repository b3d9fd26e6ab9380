"""One way to split rows, one to score predictions, and one to tell a difference from noise."""
