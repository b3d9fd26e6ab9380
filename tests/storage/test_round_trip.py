"""Whatever a parameter holds comes back from a file as it was, types included."""

from collections import Counter, OrderedDict, defaultdict

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from paretolearn import ParetoSelector, TableClassifier, load_model, save_model

NUMPY = st.sampled_from([np.True_, np.False_, np.int8(-3), np.float32(0.1), np.str_("7")])
WORDS = st.text(max_size=3) | st.sampled_from(["true", "1", "null", "@type", "Pairs", "NaN"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | WORDS | NUMPY | st.binary()
KEYS = (SCALARS | st.tuples(WORDS, st.integers(0, 3))).filter(lambda key: key == key)
VALUES = st.recursive(
    SCALARS | st.sampled_from([range(1, 9, 2), slice(1, None), np.array(["a", "bc"])]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(KEYS, inner, max_size=3)
        | st.dictionaries(KEYS, inner, max_size=3).map(OrderedDict)
        | st.sets(KEYS, max_size=1)
    ),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("round_trip") / "model.skops"


@settings(max_examples=150)
@given(value=VALUES)
@example(value={False: 20, True: 1})
@example(value={1: "number", "1": "word", None: 0, "null": 1})
@example(value={"@type": "Pairs"})
@example(value=defaultdict(float, {False: 2.0}))
def test_a_parameter_comes_back_as_it_was(path, value):
    save_model(TableClassifier(ParetoSelector(LogisticRegression(class_weight=value))), path)
    assert repr(load_model(path).search.estimator.class_weight) == repr(value)
    save_model(ParetoSelector(prices=value), path)
    assert repr(load_model(path).prices) == repr(value)


@pytest.mark.parametrize("value", [frozenset("a"), Counter({False: 2}), Counter("aab"), 1j])
def test_a_rarer_type_comes_back_or_is_refused(path, value, recwarn):
    try:
        save_model(ParetoSelector(prices=value), path)
    except ValueError as error:
        refusal = str(error)
    else:
        assert repr(load_model(path, trusted=type(value)).prices) == repr(value)
        return
    assert "cannot be stored" in refusal
