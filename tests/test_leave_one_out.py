import tracemalloc
from functools import partial

import numpy as np
import pytest
import twins
from cases import RECONSTRUCTORS, low_rank, read, with_land
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline

from skflowrec import (
    GappyPOD,
    GaussianProcessReconstructor,
    PCRReconstructor,
    PODPlus,
    PolynomialChaosReconstructor,
    RandomSensors,
    fast_loo,
    loo_residuals,
)
from skflowrec._basis import pod
from skflowrec._support.cache import CACHE

pytestmark = pytest.mark.filterwarnings("ignore:n_components")
SPLITTERS = [
    LeaveOneOut(),
    KFold(5),
    TimeSeriesSplit(2),
    ShuffleSplit(3, test_size=2, random_state=0),
]


def fast_score(model, X, y, **options):
    return fast_loo(**options)["scoring"](clone(model).fit(X, y), X, y)


def assert_score(score, residuals, fields):
    expected = -np.mean([np.mean(fold**2) for fold in residuals])
    assert score == pytest.approx(expected, rel=1e-6, abs=1e-12 * fields.var(axis=0).mean())


def pairs(k, alpha, operator=None):
    return [
        (PODPlus(alpha), partial(twins.ridge_regression, alpha=alpha)),
        (PODPlus(alpha, "uniform"), partial(twins.gappy_pod, alpha=alpha)),
        (PCRReconstructor(k, operator), partial(twins.gappy_pod, k=k, operator=operator)),
        (
            GappyPOD(k, alpha, 0, operator),
            partial(twins.gappy_pod, k=k, alpha=alpha, operator=operator),
        ),
    ]


@given(
    n=st.integers(6, 25),
    m=st.sampled_from([3, 10, 40]),
    p=st.integers(1, 12),
    k=st.integers(0, 30),
    alpha=st.sampled_from([0, 1e-8, 1.0]),
    noise=st.sampled_from([0, 0.2]),
    known=st.booleans(),
    splitter=st.sampled_from(SPLITTERS[:1] + SPLITTERS),
)
def test_scores_equal_textbook_refits(n, m, p, k, alpha, noise, known, splitter):
    fields, rng = 290 + low_rank(n, (m,), noise=noise, seed=n), np.random.default_rng(p)
    operator = rng.standard_normal((p, m))
    readings = fields @ operator.T + noise * rng.standard_normal((n, p))
    for model, twin in pairs(k, alpha, operator if known else None):
        residuals = twins.held_out(twin, readings, fields, splitter)
        assert_score(fast_score(model, readings, fields, cv=splitter), residuals, fields)


@pytest.mark.parametrize("alpha", [0, 1e-15, 1e-8, 1])
@pytest.mark.parametrize(("n", "p", "rank"), [(30, 10, 4), (30, 10, 10), (6, 5, 10)])
def test_noise_free_data_and_leverage_one(alpha, n, p, rank):
    fields = low_rank(n, (40,), rank)
    for model, twin in pairs(p, alpha):
        residuals = twins.held_out(twin, read(fields, p), fields, LeaveOneOut())
        assert_score(fast_score(model, read(fields, p), fields), residuals, fields)


def test_degenerate_rows_and_modes():
    """A travelling wave has pairs of equal energies; one row is the mean, one is alone."""
    phase = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    fields = sum(np.cos(j * (phase[:, None] - phase)) / j for j in (1, 2, 3))
    fields = np.vstack([fields, np.zeros(12)])
    readings = np.column_stack([fields[:, :7], np.arange(13) == 3])
    for model, twin in pairs(4, 1e-3) + pairs(6, 0):
        residuals = twins.held_out(twin, readings, fields, LeaveOneOut())
        assert_score(fast_score(model, readings, fields), residuals, fields)


@pytest.mark.parametrize(
    "template",
    [
        GappyPOD(4, 0.01, l1_ratio=1),
        GappyPOD(4, 0.1, l1_ratio=0.5),
        PODPlus(0.1, sparsity=0.2),
        PODPlus(0.1, "uniform", sparsity=0.2),
        GaussianProcessReconstructor("rbf", 3.0, 0.01),
        GaussianProcessReconstructor("matern", 3.0, 0),
        GaussianProcessReconstructor("linear", alpha=0.1),
        Ridge(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("splitter", SPLITTERS[:3], ids=repr)
def test_other_methods_equal_their_own_refits(template, splitter):
    fields = low_rank(17, (30,), noise=0.2)
    readings, scoring = read(fields), "neg_mean_squared_error"
    expected = cross_val_score(template, readings, fields, cv=splitter, scoring=scoring).mean()
    assert fast_score(template, readings, fields, cv=splitter) == pytest.approx(expected, rel=1e-6)


def test_polynomials_equal_refits():
    from scipy.stats import norm

    fields = low_rank(30, (8,), noise=0.2)
    model = PolynomialChaosReconstructor(2, 0.1, norm())
    expected = fields - cross_val_predict(model, read(fields, 3), fields, cv=LeaveOneOut())
    assert_allclose(loo_residuals(model, read(fields, 3), fields), expected, atol=1e-9)


def test_decoder_is_refitted():
    fields = low_rank(30, (8,), noise=0.2)
    residuals = fields - cross_val_predict(RECONSTRUCTORS[-1], read(fields), fields, cv=3)
    score = fast_score(RECONSTRUCTORS[-1], read(fields), fields, cv=3)
    assert score == pytest.approx(-np.mean(residuals**2), rel=0.2)


@pytest.mark.parametrize("cv", ["loo", 5])
def test_residuals_are_in_field_units(cv):
    fields = with_land(290 + low_rank(23, noise=0.2))
    sea, splitter = ~np.isnan(fields[0]), KFold(23 if cv == "loo" else 5)
    for model, twin in pairs(3, 0.1):
        pipe = make_pipeline(RandomSensors(5), model)
        readings = pipe[0].fit_transform(fields)
        residuals = loo_residuals(pipe, fields, fields, cv=cv)
        expected = np.vstack(twins.held_out(twin, readings, fields[:, sea], splitter))
        assert_allclose(residuals[:, sea], expected, atol=1e-9)
        assert np.isnan(residuals[:, ~sea]).all()


def test_residuals_of_rows_that_are_not_held_out_once():
    fields = low_rank(noise=0.2)
    residuals = loo_residuals(PODPlus(), read(fields), fields, cv=[(range(30), range(30, 40))])
    assert np.isnan(residuals[:30]).all()
    assert np.isfinite(residuals[30:]).all()
    with pytest.raises(ValueError, match="more than once"):
        loo_residuals(PODPlus(), read(fields), fields, cv=ShuffleSplit(9, random_state=0))


def test_cv_error_is_the_held_out_nfe():
    fields = low_rank(noise=0.2)
    for model, _ in pairs(3, 0.1):
        residuals = loo_residuals(model, read(fields), fields, cv=5)
        expected = np.linalg.norm(residuals) / np.linalg.norm(fields - fields.mean(axis=0))
        assert model.fit(read(fields), fields).cv_error_ == pytest.approx(expected)


@pytest.mark.parametrize("cv", ["loo", 3])
@pytest.mark.parametrize(("k", "alpha"), [(3, 0), (3, 0.1), (9, 0.1), (9, 0)])
def test_over_sensors(k, alpha, cv):
    fields = low_rank(20, (30,), noise=0.2)
    readings = read(fields, 7)
    centred = (readings - readings.mean(axis=0)).T
    for model, design in [
        (GappyPOD(k, alpha), twins.pod(fields, k).T[-7:]),
        (PODPlus(1.0 + alpha), centred),
    ]:
        residuals = [
            centred[test] - design[test] @ twins.ridge(design[train], centred[train], model.alpha)
            for train, test in KFold(7 if cv == "loo" else cv).split(design)
        ]
        assert_score(fast_score(model, readings, fields, cv=cv, over="sensors"), residuals, fields)


def test_bad_requests():
    fields = low_rank()
    with pytest.raises(ValueError, match="over must"):
        fast_loo(over="cells")
    with pytest.raises(ValueError, match="cv must"):
        fast_loo(cv="five")
    with pytest.raises(ValueError, match=r"Pass list\(cv.split"):
        GridSearchCV(PODPlus(), {}, **fast_loo(GroupKFold(2))).fit(
            read(fields), fields, groups=np.arange(40) % 2
        )
    with pytest.raises(ValueError, match="solves none"):
        fast_score(GappyPOD(2, 1.0, 1.0), read(fields), fields, over="sensors")
    with pytest.raises(ValueError, match="at least 2 sensors"):
        fast_score(PODPlus(), read(fields, 1), fields, over="sensors")
    with pytest.raises(TypeError, match="found Ridge"):
        loo_residuals(Ridge(), read(fields), read(fields))


def test_pure_noise_shows_no_skill():
    fields = np.random.default_rng(0).standard_normal((20, 10, 10))
    mean_field = fast_score(PCRReconstructor(0), read(fields), fields)
    for model, _ in pairs(19, 1.0):
        assert fast_score(model, read(fields), fields) < 0.95 * mean_field
    assert PCRReconstructor().fit(read(fields), fields).n_components_ == 0


@pytest.mark.parametrize("cv", [2, 4])
def test_scorer_gives_the_plain_error_on_other_rows(cv):
    fields = low_rank(40, (30,), noise=0.2)
    ours, theirs = (
        cross_val_score(PODPlus(0.1), read(fields), fields, cv=cv, scoring=scoring)
        for scoring in (fast_loo()["scoring"], "neg_mean_squared_error")
    )
    assert_allclose(ours, theirs)


def test_search_decomposes_once_and_sees_changes_in_place(monkeypatch):
    calls, survey = [], pod.survey
    monkeypatch.setattr(pod, "survey", lambda *args: calls.append(1) or survey(*args))
    fields = low_rank(noise=0.2, seed=99)
    search = GridSearchCV(GappyPOD(), {"n_components": [1, 2], "alpha": [0, 1]}, **fast_loo())
    first = search.fit(read(fields), fields).best_score_
    assert len(calls) == 1
    fields[3, 0, 0] += 5
    assert search.fit(read(fields), fields).best_score_ < first


def test_memory_does_not_grow_with_the_candidates():
    fields = low_rank(60, (8000,), noise=0.2)

    def peak(count):
        CACHE.clear()
        tracemalloc.start()
        grid = {"alpha": np.logspace(-3, 3, count)}
        GridSearchCV(PODPlus(), grid, **fast_loo()).fit(read(fields), fields)
        result = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result

    assert peak(40) < 1.1 * peak(2)
