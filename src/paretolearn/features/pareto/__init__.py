"""`ParetoSelector`: the validated front of columns, for any model."""
