"""The search for small anomaly detectors, which learn from normal rows alone."""
