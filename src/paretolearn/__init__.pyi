from .codes.dense.classifier import EvolvedCodeClassifier as EvolvedCodeClassifier
from .codes.fixed import CodeClassifier as CodeClassifier
from .codes.ternary.classifier import ParetoCodeClassifier as ParetoCodeClassifier
from .data.loading import load_dataset as load_dataset
from .data.signals.loading import load_recordings as load_recordings
from .estimators.compact import CompactClassifier as CompactClassifier
from .estimators.detectors import CompactDetector as CompactDetector
from .estimators.detectors import TableDetector as TableDetector
from .estimators.detectors import WindowDetector as WindowDetector
from .estimators.table import TableClassifier as TableClassifier
from .estimators.window import WindowClassifier as WindowClassifier
from .evaluation.drift import DriftWarning as DriftWarning
from .experiments.comparison import compare as compare
from .features.pareto.selector import ParetoSelector as ParetoSelector
from .features.spar.selector import SparSelector as SparSelector
from .features.wrapper.selector import WrapperSelector as WrapperSelector
from .multilabel.mlknn import MLkNN as MLkNN
from .multilabel.splits import MultilabelStratifiedKFold as MultilabelStratifiedKFold
from .multilabel.splits import multilabel_train_test_split as multilabel_train_test_split
from .pareto.desirability import DerringerSuich as DerringerSuich
from .pareto.desirability import Harrington as Harrington
from .pareto.front import Front as Front
from .report.display import FrontDisplay as FrontDisplay
from .storage.models import load_model as load_model
from .storage.models import save_model as save_model
from .targets.exporting import export_model as export_model

__version__: str
