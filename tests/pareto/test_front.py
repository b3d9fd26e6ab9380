from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paretolearn import DerringerSuich, Front, Harrington
from paretolearn.pareto.front import choose, knee, non_dominated


def front_of(losses, sizes):
    sizes = np.array(sizes)
    masks = np.arange(sizes.max()) < sizes[:, None]
    return Front(np.column_stack([losses, sizes]), ("loss", "n_features"), masks, sizes)


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1, max_size=20))
def test_non_dominated_equals_the_definition(points):
    expected = [
        index
        for index, point in enumerate(points)
        if points.index(point) == index
        and not any(other != point and np.less_equal(other, point).all() for other in points)
    ]
    assert non_dominated(np.array(points, dtype=float)).tolist() == expected


def test_choosing_by_size_tolerance_and_knee():
    front = front_of([1.0, 0.22, 0.21, 0.2], [1, 3, 6, 20])
    assert [choose(front, size) for size in (1, 2, 3, 19, None)] == [0, 0, 1, 2, 3]
    assert [choose(front, tolerance=t) for t in (0.01, 0.06, 0.2, 9)] == [3, 2, 1, 0]
    assert knee(front) == 1
    assert knee(front_of([3, 2, 1], [1, 2, 3])) == 2
    with pytest.raises(ValueError, match="the smallest has 2"):
        choose(front_of([1], [2]), max_size=1)


def test_a_front_shows_as_a_table():
    front = front_of([0.5, 0.25], [1, 3])
    assert front.to_frame().to_dict("list") == {"n_features": [1, 3], "loss": [0.5, 0.25]}
    assert "<td>0.25</td>" in front._repr_html_()


def test_the_papers_curve():
    curve = Harrington((0.01, 0.99), (1, 0.01))
    assert (curve.b0, curve.b1) == pytest.approx((4.662041, -6.189221), abs=1e-6)


@given(st.floats(-5, 5), st.floats(0.01, 5), st.floats(0.51, 0.999), st.floats(0.001, 0.5))
def test_harringtons_curve_meets_its_anchors(low, gap, liked, disliked):
    curve = Harrington((low + gap, disliked), (low, liked))
    assert curve([low, low + gap]) == pytest.approx([liked, disliked])


@pytest.mark.parametrize(
    ("curve", "anchors", "cause"),
    [
        (Harrington, [(0.5, 0.9), (0.5, 0.1)], "different values"),
        (Harrington, [(0, 1), (1, 0.1)], "strictly between"),
        (Harrington, [(0, 0.5), (1, 0.5)], "more desirable"),
        (Harrington, [(0, 0.1), (1, 0.9)], "more desirable"),
        (Harrington, [(0, 0.9), (np.inf, 0.1)], "finite"),
        (Harrington, [0.1, 0.9], "pair"),
        (DerringerSuich, [1, 1], "lower below upper"),
        (DerringerSuich, [0, 1, 0], "shape above 0"),
    ],
)
def test_anchors_that_define_no_curve(curve, anchors, cause):
    with pytest.raises(ValueError, match=f"define no curve.*{cause}"):
        curve(*anchors)


def test_a_test_on_few_groups_is_no_reason_to_take_a_far_worse_point():
    front = front_of([0.6, 0.3, 0.21, 0.2], [1, 3, 6, 20])
    front = replace(front, standard_errors=np.array([0.3, 0.1, 0.05, 0]))
    assert [choose(replace(front, n_parts=n), tolerance=None) for n in (4, 10, None)] == [2, 0, 0]
