"""The ops that programs are made of. `op.Op` says what a new one needs."""

# ruff: noqa: F401
from paretolearn.program.ops.affine import Affine, Gaussian, Losses
from paretolearn.program.ops.alarm import Alarm
from paretolearn.program.ops.classes import Classes
from paretolearn.program.ops.clip import Clip
from paretolearn.program.ops.columns import Calendar, Numbers, OneHot, Ordinal
from paretolearn.program.ops.decision import UNSURE, Decision
from paretolearn.program.ops.elementwise import Apply, Centre, Elementwise, Log, Rescale, Scale
from paretolearn.program.ops.mixture import Mixture
from paretolearn.program.ops.normalise import Normalise
from paretolearn.program.ops.op import Op, Reader, Step, dense
from paretolearn.program.ops.rules import Conditions, Rules
from paretolearn.program.ops.scorecard import Scorecard
from paretolearn.program.ops.select import Row, Select
from paretolearn.program.ops.terms import Terms
from paretolearn.program.ops.thresholds import Labels, TwoClasses
from paretolearn.program.ops.trees import Trees
from paretolearn.program.ops.value import Value
