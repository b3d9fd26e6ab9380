"""WMOEA/D: the wrapper that the MOEA/D-SPAR paper compares itself with."""
