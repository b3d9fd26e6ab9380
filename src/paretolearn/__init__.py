"""The whole trade-off between a classifier's error and its cost, from one fit.

The names in ``__all__`` are the public interface. The subpackages are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from paretolearn.codes.dense.classifier import EvolvedCodeClassifier
    from paretolearn.codes.fixed import CodeClassifier
    from paretolearn.codes.ternary.classifier import ParetoCodeClassifier
    from paretolearn.compact.classifier import CompactClassifier
    from paretolearn.data.loading import load_dataset
    from paretolearn.experiments.comparison import compare
    from paretolearn.export.exporting import export_model
    from paretolearn.features.pareto.selector import ParetoSelector
    from paretolearn.features.spar.selector import SparSelector
    from paretolearn.features.wrapper.selector import WrapperSelector
    from paretolearn.model.table import TableClassifier
    from paretolearn.model.window import WindowClassifier
    from paretolearn.multilabel.mlknn import MLkNN
    from paretolearn.multilabel.splits import MultilabelStratifiedKFold, multilabel_train_test_split
    from paretolearn.pareto.desirability import DerringerSuich, Harrington
    from paretolearn.pareto.front import Front
    from paretolearn.report.display import FrontDisplay
    from paretolearn.storage.models import load_model, save_model

__all__ = [
    "CodeClassifier",
    "CompactClassifier",
    "DerringerSuich",
    "EvolvedCodeClassifier",
    "Front",
    "FrontDisplay",
    "Harrington",
    "MLkNN",
    "MultilabelStratifiedKFold",
    "ParetoCodeClassifier",
    "ParetoSelector",
    "SparSelector",
    "TableClassifier",
    "WindowClassifier",
    "WrapperSelector",
    "compare",
    "export_model",
    "load_dataset",
    "load_model",
    "multilabel_train_test_split",
    "save_model",
]

# Imported on first use, so that `paretolearn --help` does not wait for scikit-learn.
_HOMES = {
    "CodeClassifier": "codes.fixed",
    "CompactClassifier": "compact.classifier",
    "DerringerSuich": "pareto.desirability",
    "EvolvedCodeClassifier": "codes.dense.classifier",
    "Front": "pareto.front",
    "FrontDisplay": "report.display",
    "Harrington": "pareto.desirability",
    "MLkNN": "multilabel.mlknn",
    "MultilabelStratifiedKFold": "multilabel.splits",
    "ParetoCodeClassifier": "codes.ternary.classifier",
    "ParetoSelector": "features.pareto.selector",
    "SparSelector": "features.spar.selector",
    "TableClassifier": "model.table",
    "WindowClassifier": "model.window",
    "WrapperSelector": "features.wrapper.selector",
    "compare": "experiments.comparison",
    "export_model": "export.exporting",
    "load_dataset": "data.loading",
    "load_model": "storage.models",
    "multilabel_train_test_split": "multilabel.splits",
    "save_model": "storage.models",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
