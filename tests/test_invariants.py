"""Changes of the data that must change nothing but what they should."""

import numpy as np
from cases import every_reconstructor, low_rank, read
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone

from skflowrec import ShallowDecoderRegressor

few = settings(max_examples=4)
seeds = st.integers(0, 1000)


def flow(seed):
    fields = low_rank(30, (12,), noise=0.1, seed=seed)
    return read(fields, 4), fields


def outcome(template, readings, fields, **parameters):
    model = clone(template).set_params(**parameters).fit(readings[:25], fields[:25])
    return np.array(model.predict(readings[25:], return_std=True))


@few
@every_reconstructor
@given(seed=seeds, shift=st.floats(-1e3, 1e3), scale=st.sampled_from([1e-6, 0.3, 1e6]))
def test_shifting_and_scaling_the_field(template, seed, shift, scale):
    readings, fields = flow(seed)
    moved = outcome(template, readings, scale * (fields + shift)) / scale
    moved[0] -= shift
    assert_allclose(moved, outcome(template, readings, fields), atol=1e-5)


@few
@every_reconstructor
@given(seed=seeds, shift=st.floats(-1e3, 1e3), scale=st.sampled_from([1e-6, 1e6]))
def test_changing_the_units_of_all_sensors(template, seed, shift, scale):
    readings, fields = flow(seed)
    moved = outcome(template, scale * (readings + shift), fields)
    assert_allclose(moved, outcome(template, readings, fields), atol=1e-5)


@few
@every_reconstructor
@given(seed=seeds, order=st.permutations(range(12)))
def test_permuting_cells(template, seed, order):
    readings, fields = flow(seed)
    expected = outcome(template, readings, fields)[..., order]
    assert_allclose(outcome(template, readings, fields[:, order]), expected, atol=1e-5)


@few
@every_reconstructor
@given(seed=seeds, order=st.permutations(range(4)))
def test_permuting_sensors(template, seed, order):
    readings, fields = flow(seed)
    if isinstance(template, ShallowDecoderRegressor):
        # A random first layer would meet the sensors in another order, as if reseeded.
        template = ShallowDecoderRegressor(solver="linear", random_state=0)
    expected = outcome(template, readings, fields)
    assert_allclose(outcome(template, readings[:, order], fields), expected, atol=1e-5)


@few
@every_reconstructor
@given(seed=seeds, land=st.lists(st.integers(0, 12), min_size=1, max_size=30))
def test_adding_land(template, seed, land):
    readings, fields = flow(seed)
    expected = np.insert(outcome(template, readings, fields), land, np.nan, axis=-1)
    assert_allclose(
        outcome(template, readings, np.insert(fields, land, np.nan, 1)), expected, atol=1e-5
    )


@few
@every_reconstructor
@given(seed=seeds, cell=st.integers(0, 11))
def test_a_weight_of_two_is_a_duplicated_cell(template, seed, cell):
    readings, fields = flow(seed)
    doubled = outcome(template, readings, np.column_stack([fields, fields[:, cell]]))
    weighted = outcome(template, readings, fields, cell_weights=1 + (np.arange(12) == cell))
    assert_allclose(weighted, doubled[..., :12], atol=1e-5)
