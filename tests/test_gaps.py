import numpy as np
import pytest
import xarray as xr
from cases import channel, low_rank, ocean, read, with_land
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from skflowrec import GapFiller, PODPlus, RandomSensors, loo_residuals, nfe

FIELDS = with_land(290 + low_rank(160, (12, 12), noise=0.05))
READINGS = read(FIELDS, 8)


def with_gaps(fields, kind="random"):
    rng, fields = np.random.default_rng(0), fields.copy()
    if kind == "random":
        fields[rng.random(fields.shape) < 0.2] = np.nan
    for field, (i, j) in zip(
        fields, rng.integers(0, 8, (len(fields) * (kind == "patches"), 2)), strict=False
    ):
        field[i : i + 5, j : j + 5] = np.nan
    return fields


@pytest.mark.parametrize("kind", ["random", "patches"])
def test_gaps_barely_raise_the_error(kind):
    train, test = FIELDS[:120], FIELDS[120:]
    models = [PODPlus().fit(READINGS[:120], y) for y in (train, with_gaps(train, kind))]
    complete, gappy = (nfe(test, m.predict(READINGS[120:]), m.mean_) for m in models)
    assert gappy < 1.03 * complete
    assert_array_equal(np.isnan(models[1].mean_), np.isnan(FIELDS[0]))


def test_every_method_takes_gaps_in_a_pipeline(model):
    gappy = with_gaps(FIELDS)
    before = gappy.copy()
    pipe = make_pipeline(RandomSensors(12), model)
    complete = clone(pipe).fit(FIELDS, FIELDS).score(FIELDS, FIELDS)
    assert pipe.fit(gappy, gappy).score(FIELDS, gappy) > complete - 0.1
    assert_array_equal(gappy, before)


@pytest.mark.parametrize("kind", ["random", "patches"])
def test_filler_is_exact_on_low_rank_fields(kind):
    fields = with_land(290 + low_rank(80, (12, 12)))
    gappy = with_gaps(fields, kind)
    filled = GapFiller().fit(gappy[:60]).transform(gappy)
    assert_allclose(filled, fields, atol=1e-3)
    assert_array_equal(filled[~np.isnan(gappy)], gappy[~np.isnan(gappy)])


def test_filler_finds_the_rank():
    assert 4 <= GapFiller().fit(with_gaps(FIELDS)).n_components_ <= 7
    assert GapFiller(2).fit(with_gaps(FIELDS)).n_components_ == 2


def test_filler_keeps_labels_and_balances_units():
    flow = channel()
    gappy = flow.map(lambda variable: variable.copy(data=with_gaps(variable.values)))
    filled = GapFiller(cell_weights=flow.x).fit_transform(gappy)
    assert nfe(flow.u, filled.u, flow.u.mean("time")) < 0.02
    xr.testing.assert_identical(filled.where(gappy.notnull()), gappy)


def test_an_empty_snapshot_is_left_out(model):
    fields, kept = FIELDS[:30].copy(), np.arange(30) != 7
    fields[7] = np.nan
    splits = [(np.arange(20), np.arange(20, 30))]
    with pytest.warns(UserWarning, match=r"snapshots \[7\]"):
        predicted = clone(model).set_params(cv=splits).fit(READINGS[:30], fields).predict(READINGS)
    model.set_params(cv=[(np.arange(19), np.arange(19, 29))])
    assert_allclose(predicted, model.fit(READINGS[:30][kept], fields[kept]).predict(READINGS))


def test_an_empty_snapshot_is_named_by_its_date():
    fields = ocean()
    fields[7] = fields[9, 0, 0] = np.nan
    with pytest.warns(UserWarning, match="2020-01-08"):
        residuals = loo_residuals(make_pipeline(RandomSensors(5), PODPlus()), fields, fields)
    assert_array_equal(residuals.isnull(), fields.isnull())
