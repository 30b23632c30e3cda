import numpy as np
import pytest
from cases import low_rank, with_land
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skflowrec import BlockMeanSensors, LinearSensors, PointSensors, RandomSensors

FIELDS = with_land(low_rank(10))


@pytest.mark.parametrize(
    "cells", [[1, 29], [(0, 1), (4, 5)], [1.0, 29.0], np.isin(np.arange(30), [1, 29]).reshape(5, 6)]
)
def test_point_sensors_read_their_cells(cells):
    sensors = PointSensors(cells).fit(FIELDS)
    assert_array_equal(sensors.transform(FIELDS), FIELDS[:, [0, 4], [1, 5]])
    assert_array_equal(sensors.positions_, [(0, 1), (4, 5)])
    assert_array_equal(sensors.cells_, [1, 29])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([0, 3], "sensor 1 at .0 3.* on land"),
        ([0, 30], "sensor 1 at 30 is outside"),
        ([-1], "sensor 0 at -1 is outside"),
        ([(0, 0), (0, 6)], r"sensor 1 at \[0 6\] is outside"),
        ([0.5], "whole numbers"),
        ([(0, 0, 0)], "whole numbers"),
        ([], "whole numbers"),
        ({"x": [0.0]}, "need a DataArray"),
    ],
)
def test_bad_points_are_named(cells, message):
    with pytest.raises(ValueError, match=message):
        PointSensors(cells).fit(FIELDS)


def test_random_sensors_are_seeded_distinct_and_off_land():
    sensors = RandomSensors(23).fit(FIELDS)
    assert_array_equal(np.sort(sensors.cells_), np.flatnonzero(~np.isnan(FIELDS[0])))
    assert_array_equal(RandomSensors(23).fit(FIELDS).cells_, sensors.cells_)
    assert (RandomSensors(23, random_state=1).fit(FIELDS).cells_ != sensors.cells_).any()


def test_gaps_are_avoided_and_read_nan():
    fields = FIELDS.copy()
    fields[3, 3:] = np.nan
    assert RandomSensors(11).fit(fields).positions_[:, 0].max() < 3
    readings = PointSensors([0, 29]).fit_transform(np.ma.masked_invalid(fields))
    assert np.argwhere(np.isnan(readings)).tolist() == [[3, 1]]


def test_bad_fields():
    sensors = RandomSensors(2).fit(FIELDS)
    with pytest.raises(ValueError, match=r"field\[None\]"):
        sensors.transform(FIELDS[0])
    with pytest.raises(ValueError, match="nowhere"):
        RandomSensors(2).fit(np.nan * FIELDS)
    with pytest.raises(ValueError, match="must be a mask"):
        RandomSensors(2, allowed=np.arange(6)).fit(FIELDS)


@given(rows=st.integers(1, 5), columns=st.integers(1, 6))
def test_block_means_equal_their_twin(rows, columns):
    blocks = [
        block.reshape(10, -1)
        for band in np.array_split(FIELDS, rows, axis=1)
        for block in np.array_split(band, columns, axis=2)
    ]
    expected = [np.nanmean(block, axis=1) for block in blocks if not np.isnan(block).all()]
    assert_allclose(BlockMeanSensors((rows, columns)).fit_transform(FIELDS).T, expected, atol=1e-12)


def test_block_counts():
    assert BlockMeanSensors(2).fit_transform(FIELDS[:, None]).shape == (10, 4)
    for n_blocks in (6, (2,), (2, 0), (2.0, 2.0)):
        with pytest.raises(ValueError, match=r"does not fit a grid of shape \(5, 6\)"):
            BlockMeanSensors(n_blocks).fit(FIELDS)


def test_linear_sensors():
    flat, sea = FIELDS.reshape(10, -1), ~np.isnan(FIELDS[0]).ravel()
    assert_array_equal(LinearSensors().fit_transform(FIELDS), flat[:, sea])
    matrix = np.triu(np.ones((3, 30))) * sea
    for form in (matrix, matrix.reshape(3, 5, 6), sparse.csr_array(matrix), matrix[:, sea]):
        assert_allclose(LinearSensors(form).fit_transform(FIELDS), np.nan_to_num(flat) @ matrix.T)
    holed = FIELDS.copy()
    holed[4, 0, 0] = np.nan
    assert np.argwhere(np.isnan(LinearSensors(matrix).fit_transform(holed))).tolist() == [[4, 0]]
