import numpy as np
import pandas as pd
import pytest
from cases import low_rank, read, with_land
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit

from skflowrec import (
    GappyPOD,
    GaussianProcessReconstructor,
    PCRReconstructor,
    PODPlus,
    RandomSensors,
    fast_loo,
    nfe,
)

FIELDS = low_rank(20, noise=0.05)
READINGS = read(FIELDS)
FIELDS.flags.writeable = READINGS.flags.writeable = False


def error_of(model, readings, fields):
    half = len(fields) // 2
    model = clone(model).fit(readings[:half], fields[:half])
    return nfe(fields[half:], model.predict(readings[half:]), model.mean_)


def test_land_keeps_its_place(model):
    fields = with_land(FIELDS)
    model.fit(READINGS, fields)
    for result in (model.predict(READINGS), model.components_, model.mean_[None]):
        assert result.shape[1:] == (5, 6)
        assert (np.isnan(result) == np.isnan(fields[0])).all()
    assert np.isfinite(model.score(READINGS, fields))


def test_prediction_is_mean_plus_components(model):
    model.fit(READINGS, FIELDS)
    expected = model.mean_ + np.tensordot(
        model.predict_coefficients(READINGS), model.components_, 1
    )
    assert_allclose(model.predict(READINGS), expected, atol=1e-12)
    assert_allclose(model.mean_, FIELDS.mean(axis=0))
    with pytest.raises(ValueError, match="read-only"):
        model.mean_[:] = 0


@pytest.mark.parametrize("hidden", [1e20, -999])
def test_mask_equals_nan(model, hidden):
    fields = with_land(FIELDS)
    masked = np.ma.masked_equal(np.nan_to_num(fields, nan=hidden), hidden)
    predicted = clone(model).fit(READINGS, masked).predict(READINGS)
    assert_array_equal(predicted.mask, masked.mask)
    assert_array_equal(predicted.filled(np.nan), model.fit(READINGS, fields).predict(READINGS))


@pytest.mark.parametrize("options", [{"cv": 4}, fast_loo()])
def test_mask_survives_a_search(options):
    fields = with_land(FIELDS)
    masked = np.ma.masked_equal(np.nan_to_num(fields, nan=-999), -999)
    search = GridSearchCV(PODPlus(), {"alpha": [0.1, 10]}, **options)
    scores = [clone(search).fit(READINGS, y).best_score_ for y in (fields, masked, list(masked))]
    assert_allclose(scores, scores[0])


def test_float32_pressure(model):
    fields = (101325 + FIELDS).astype(np.float32)
    single, double = (
        clone(model).fit(read(y), y).predict(read(y)) for y in (fields, fields.astype(float))
    )
    assert single.dtype == np.float32
    assert_allclose(single, double, rtol=0, atol=0.02)


@pytest.mark.parametrize("types", [("f8", "f4"), ("f4", "f8"), (">f8", ">f4"), ("i8", "i2")])
def test_mixed_types(types):
    readings, fields = np.round(100 * READINGS), np.round(100 * FIELDS)
    predicted = PODPlus().fit(readings.astype(types[0]), fields.astype(types[1])).predict(readings)
    assert predicted.dtype == (np.float32 if "f4" in types[1] else np.float64)
    assert_allclose(predicted, PODPlus().fit(readings, fields).predict(readings), atol=1e-3)


def test_memory_order_is_of_no_account():
    expected = PODPlus().fit(READINGS, FIELDS).predict(READINGS)
    for fields in (np.asfortranarray(FIELDS), np.repeat(FIELDS, 2, axis=2)[..., ::2]):
        assert_allclose(PODPlus().fit(READINGS, fields).predict(READINGS), expected, atol=1e-12)


SELF_TUNED = [PODPlus(), GappyPOD(), PCRReconstructor(), GaussianProcessReconstructor()]


@pytest.mark.parametrize("factor", [1e3, 1e-3])
@pytest.mark.parametrize("template", SELF_TUNED, ids=repr)
def test_sensor_in_other_units(template, factor):
    fields = low_rank(200, rank=8, noise=0.3)
    readings = read(fields, 8)
    odd = readings * np.r_[factor, np.ones(7)] + np.r_[500, np.zeros(7)]
    assert error_of(template, odd, fields) < 1.1 * error_of(template, readings, fields)


@pytest.mark.parametrize("jitter", [0, 1e-6])
@pytest.mark.parametrize("template", SELF_TUNED, ids=repr)
def test_sensor_that_wakes_up(template, jitter):
    fields, rng = low_rank(200, noise=0.1), np.random.default_rng(0)
    ice = -1.8 + np.where(np.arange(200) < 100, jitter, 3) * rng.standard_normal(200)
    both = np.column_stack([read(fields), ice])
    assert error_of(template, both, fields) < 1.05 * error_of(template, read(fields), fields)


@pytest.mark.parametrize("template", SELF_TUNED, ids=repr)
def test_two_sensors_on_one_cell(template):
    fields = low_rank(200, noise=0.1)
    twice = read(fields)[:, [0, 0, 1, 2, 3, 4]]
    assert error_of(template, twice, fields) < 1.05 * error_of(template, read(fields), fields)


def spoilt(array, value):
    array = array.astype(np.result_type(array, value))
    array.flat[3] = value
    return array


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (READINGS[0], FIELDS, "Reshape your data"),
        (READINGS.T, FIELDS, "swapped"),
        (READINGS[:-1], FIELDS, "19 rows and y has 20"),
        (spoilt(READINGS, np.inf), FIELDS, "X contains infinity"),
        (READINGS, spoilt(FIELDS, -np.inf), "infinity"),
        (spoilt(READINGS, 1j), FIELDS, "Complex"),
        (READINGS, spoilt(FIELDS, 1j), "Complex"),
        (READINGS, FIELDS.astype(str), "must hold numbers"),
        (READINGS, np.nan * FIELDS, "Every cell"),
        (np.nan * READINGS, FIELDS, "Every reading"),
        (READINGS[:1], FIELDS[:1], "1 sample"),
        (READINGS, FIELDS[:, :0], "must be .n_snapshots"),
        (READINGS, spoilt(FIELDS, 1e20), r"1e\+20"),
        (READINGS, spoilt(FIELDS, 9.97e36), r"9.97e\+36"),
        (READINGS, spoilt(FIELDS, np.finfo(float).max), r"1.79769e\+308"),
        (READINGS, spoilt(FIELDS, -999), "-999"),
        (spoilt(READINGS, -9999), FIELDS, "X contains -9999"),
        (pd.DataFrame(READINGS).assign(day=pd.Timestamp(0)), FIELDS, "'day'.* not numbers"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(X, y, message):
    model = PODPlus().fit(READINGS[:, :4], FIELDS)
    before = model.predict(READINGS[:, :4])
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert_array_equal(model.predict(READINGS[:, :4]), before)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (READINGS[0], "one row"),
        (READINGS.T, "swapped"),
        (spoilt(READINGS, np.inf), "infinity"),
        (spoilt(READINGS, -999), "-999"),
        (spoilt(READINGS, 1e20), "fill value"),
    ],
)
def test_bad_readings_at_prediction(X, message):
    with pytest.raises(ValueError, match=message):
        PODPlus().fit(READINGS, FIELDS).predict(X)


def test_real_values_near_a_sentinel_pass():
    fields = spoilt(np.round(1000 * FIELDS), -999)
    readings = fields.reshape(20, -1)[:, :8]
    assert PODPlus().fit(readings, fields).score(readings, fields) > 0.9


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"alpha": -1}, "alpha"),
        ({"cv": 1}, "cv must"),
        ({"cv": "kfold"}, "cv must"),
        ({"cv": [([0, 1], [25])]}, "does not split"),
        ({"cv": [([0, 1], [1])]}, "other rows"),
        ({"noise_std": [1, 2]}, "noise_std"),
        ({"cell_weights": np.ones(5)}, "does not broadcast"),
        ({"cell_weights": -np.ones(6)}, "not negative"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        PODPlus(**parameters).fit(READINGS, FIELDS)


def test_scoring_on_another_grid():
    model = PODPlus().fit(READINGS, FIELDS)
    with pytest.raises(ValueError, match=r"grid is \(5, 6\)"):
        model.score(READINGS, FIELDS.transpose(0, 2, 1))
    with pytest.raises(ValueError, match="no value"):
        model.score(READINGS, np.nan * FIELDS)
    with pytest.raises(NotFittedError):
        _ = PODPlus().mean_


@pytest.mark.parametrize("names", [list("abcde"), [41001, 41002, 41003, 41004, 41005]])
def test_reordered_columns(names):
    frame = pd.DataFrame(READINGS, columns=names)
    with pytest.raises(ValueError, match="feature names should match"):
        PODPlus().fit(frame, FIELDS).predict(frame[names[::-1]])


def test_masked_and_nullable_readings_equal_nan():
    holed = spoilt(READINGS, np.nan)
    expected = PODPlus().fit(holed, FIELDS).predict(holed)
    masked = np.ma.masked_equal(spoilt(READINGS, -999), -999)
    for X in (masked, pd.DataFrame(holed).astype("Float64")):
        assert_allclose(PODPlus().fit(X, FIELDS).predict(X), expected, atol=1e-12)


@pytest.mark.parametrize("template", SELF_TUNED[:3], ids=repr)
def test_three_dimensions_to_round_off(template):
    fields = low_rank(40, (4, 5, 6))
    sensors = RandomSensors(4).fit(fields)
    readings = sensors.transform(fields)
    assert_array_equal(fields[:, *sensors.positions_.T], readings)
    assert error_of(template, readings, fields) < 1e-9


@pytest.mark.parametrize("n", [2, 3, 10])
def test_constant_fields_and_tiny_records(model, n):
    constant = np.full((n, 5, 6), 0.1)
    assert_allclose(model.fit(READINGS[:n], constant).predict(READINGS), 0.1)
    assert_allclose(
        model.fit(constant[:, 0], FIELDS[:n]).predict(FIELDS[:1, 0])[0],
        FIELDS[:n].mean(0),
        atol=1e-5,
    )


def test_any_splitter_tunes(model):
    assert model.set_params(cv=TimeSeriesSplit(2)).fit(READINGS, FIELDS).cv_error_ < 1


def test_region_of_an_array():
    model = PODPlus().fit(READINGS, FIELDS)
    whole, std = model.predict(READINGS, return_std=True)
    for region in (np.s_[1:3, ::2], np.s_[2], FIELDS[0] > 0):
        part, part_std = model.predict(READINGS, return_std=True, region=region)
        assert_allclose(part, [field[region] for field in whole], atol=1e-12)
        assert_allclose(part_std, [field[region] for field in std])
    with pytest.raises(ValueError, match="no labels"):
        model.predict(READINGS, region={"x": 1})
