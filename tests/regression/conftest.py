import pytest

from paretolearn.compact.distillation import supervision
from paretolearn.compact.distillation.recipe import Recipe
from paretolearn.compact.distillation.teachers import TEACHERS
from tests.devices.conftest import device  # noqa: F401
from tests.targets.conftest import postgres, run, target_called  # noqa: F401


@pytest.fixture
def hurried(monkeypatch):
    """For tests of the plumbing: one quick teacher with no settings, and few synthetic rows."""
    kernel = TEACHERS[-2]
    only = type(kernel)(lambda fold, rng: kernel.logits(fold, rng, **kernel.defaults))
    monkeypatch.setattr(supervision, "TEACHERS", (only,))
    monkeypatch.setattr(Recipe, "tunes_students", False)
    monkeypatch.setattr(Recipe, "n_synthetic", lambda self, cells: 200)
