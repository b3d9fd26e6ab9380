import os
import subprocess
import sys

import numba
import pytest
from numba.core.caching import CacheImpl

from paretolearn.runtime.compiled import compiled


def double(value):
    return 2 * value


def test_code_is_compiled_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(double)
    assert compiled()(double)(4) == 8


FIT = """
from sklearn.datasets import make_blobs
from paretolearn import CompactClassifier
X, y = make_blobs(100, 4, centers=5, cluster_std=3, random_state=0)
model = CompactClassifier(cv=2, max_bytes=64, n_generations=2, random_state=0).fit(X / X.std(), y)
print(model.history_, model.front_.objectives.tolist())
"""


def test_a_first_fit_equals_one_with_code_from_the_cache(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, cached = (
        subprocess.check_output([sys.executable, "-c", FIT], env=environment) for _ in range(2)
    )
    assert any(tmp_path.rglob("*.nbc"))
    assert first == cached
