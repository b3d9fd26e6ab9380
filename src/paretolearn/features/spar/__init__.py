"""MOEA/D-SPAR: selection by sparse reconstruction of the labels."""
