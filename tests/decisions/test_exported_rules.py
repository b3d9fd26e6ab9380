"""Every rule, from `decide` to each export's answers."""

from functools import cache

import numpy as np
import pytest
from scipy.special import logit

from paretolearn import CompactClassifier, TableClassifier, export_model
from tests.decisions.test_deciding import NEW, customers, fitted

RULES = [
    ("two", {"precision": 0.5, "positive": "left"}),
    ("two", {"max_error": 0.08}),
    ("many", {"recall": 0.9, "positive": "left"}),
    ("many", {"max_error": 0.15}),
    ("many", {"costs": [[0, 1, 2], [9, 0, 4], [3, 1, 0]]}),
    ("many", {"costs": {"left": {"grew": 5, "stayed": 5}}}),
    ("labels", {"recall": 0.9}),
    ("labels", {"max_error": 0.1}),
]


@cache
def on_device(kind):
    X, y = customers()
    family, size = ("rules", 512) if kind == "two" else ("tree", 384)
    search = CompactClassifier(size, device="cortex-m0", families=[family], random_state=0)
    return TableClassifier(search).fit(X, y[kind])


def with_room(model):
    return model.pick(max_size=4096)


def assert_exported(model, rule, path):
    decided = with_room(model).decide(**rule)
    assert (decided.predict(NEW) != with_room(model).predict(NEW)).any()
    found = export_model(decided, path, check=NEW[:400]).agreement
    assert found is None or found.n_same == found.n_rows
    return decided


@pytest.mark.parametrize("suffix", [".c", ".onnx", ".js", ".sql"])
@pytest.mark.parametrize(("kind", "rule"), RULES)
def test_an_export_decides_by_the_rule(kind, rule, suffix, tmp_path):
    assert_exported(fitted(kind), rule, tmp_path / f"model{suffix}")


@pytest.mark.parametrize(("kind", "rule"), RULES)
def test_integer_c_decides_by_the_rule_within_its_limits(kind, rule, tmp_path):
    plain = with_room(on_device(kind))
    decided = assert_exported(plain, rule, tmp_path / "model.c")
    for name, cost in (("max_size", "flash_bytes_"), ("max_cycles", "cycles_")):
        if (needed := getattr(decided, cost)) > getattr(plain, cost):
            assert getattr(plain.pick(**{name: needed}).decide(**rule), cost) == needed
            with pytest.raises(ValueError, match=f"past `{name}="):
                plain.pick(**{name: getattr(plain, cost)}).decide(**rule)


def test_an_integer_model_explains_itself_in_the_users_units():
    model = on_device("two")
    rules = model.explain().loc["rule"].index
    assert any(f"months {sign} 11.5" in rule for rule in rules for sign in (">=", "<"))
    odds = logit(model.predict_proba(NEW[:50])[:, 1])
    np.testing.assert_allclose(model.explain(NEW[:50]).sum(axis=1), odds, atol=1e-6)
