"""The kinds of model that compete. A new one is a file here, and a line in `FAMILIES`."""

from paretolearn.compact.families.convolution import Convolutions
from paretolearn.compact.families.family import Family
from paretolearn.compact.families.network import Networks
from paretolearn.compact.families.rules import RuleSums
from paretolearn.compact.families.scorecard import Scorecards
from paretolearn.compact.families.tree import SingleTrees

FAMILIES: dict[str, Family] = {
    "network": Networks(),
    "rules": RuleSums(),
    "tree": SingleTrees(),
    "scorecard": Scorecards(),
    "convolution": Convolutions(),
}

ON_REQUEST = ("scorecard",)
"""These compete only if `families` names them."""

KINDS = tuple(FAMILIES.values())
"""Checkpoints hold a family's position here, so a new one comes last."""
