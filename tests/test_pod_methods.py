import numpy as np
import pytest
import twins
from cases import low_rank, read, with_land
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import ElasticNet, Lasso

from skflowrec import (
    GappyPOD,
    PCRReconstructor,
    PODPlus,
    RandomSensors,
    fast_loo,
    nfe,
    observability,
    singular_spectrum,
)

FIELDS = low_rank(30, (40,), rank=6, noise=0.1)
READINGS = read(FIELDS, 8)


@pytest.mark.parametrize(
    ("model", "twin", "parameters"),
    [
        (GappyPOD(8, 0), twins.gappy_pod, {"k": 8}),
        (GappyPOD(12, 0.3), twins.gappy_pod, {"k": 12, "alpha": 0.3}),
        (PCRReconstructor(3), twins.gappy_pod, {"k": 3}),
        (PODPlus(0.3, "uniform"), twins.gappy_pod, {"alpha": 0.3}),
        (PODPlus(0.3), twins.ridge_regression, {"alpha": 0.3}),
        (PODPlus(0.3, sparsity=1e-12), twins.ridge_regression, {"alpha": 0.3}),
        (PODPlus(1e15), twins.gappy_pod, {"k": 0}),
    ],
    ids=repr,
)
def test_predictions_equal_the_textbook(model, twin, parameters):
    expected = twin(READINGS[:25], FIELDS[:25], READINGS[25:], **parameters)
    assert_allclose(
        model.fit(READINGS[:25], FIELDS[:25]).predict(READINGS[25:]), expected, atol=1e-8
    )
    assert_allclose(model.sensor_scale_, 1)


def test_components_are_the_orthonormal_modes():
    modes = GappyPOD(5).fit(READINGS, FIELDS).components_
    assert_allclose(np.abs(modes @ twins.pod(FIELDS, 5).T), np.eye(5), atol=1e-9)


def test_rank_is_clamped_with_a_warning():
    fields = low_rank(rank=3)
    with pytest.warns(UserWarning, match="using 3"):
        assert PCRReconstructor(9).fit(read(fields), fields).n_components_ == 3


def test_auto_rank_is_the_best_held_out():
    scorer = fast_loo(cv=5)["scoring"]
    scores = [scorer(PCRReconstructor(k).fit(READINGS, FIELDS), READINGS, FIELDS) for k in range(9)]
    assert PCRReconstructor().fit(READINGS, FIELDS).n_components_ == np.argmax(scores)


def test_operator_in_any_form():
    fields = with_land(FIELDS)
    sea = ~np.isnan(fields[0])
    matrix = np.random.default_rng(0).standard_normal((6, 40)) * sea
    readings = FIELDS @ matrix.T + 1
    expected = twins.gappy_pod(readings, FIELDS[:, sea], readings, 4, 0.1, matrix[:, sea])
    for operator in (
        matrix,
        matrix[:, sea],
        sparse.csr_matrix(matrix),
        sparse.coo_array(matrix[:, sea]),
    ):
        model = GappyPOD(4, 0.1, operator=operator).fit(readings, fields)
        assert_allclose(model.predict(readings)[:, sea], expected, atol=1e-9)
    for operator, message in [
        (matrix[1:], "5 rows"),
        (matrix[:, 1:], "39 columns"),
        (matrix + 1, "land"),
    ]:
        with pytest.raises(ValueError, match=message):
            GappyPOD(operator=operator).fit(readings, fields)


@pytest.mark.parametrize("l1_ratio", [0.4, 1.0])
def test_elastic_net_minimises_the_stated_objective(l1_ratio):
    model = GappyPOD(6, 0.3, l1_ratio).fit(READINGS, FIELDS)
    design, centred = model.components_.T[-8:], READINGS - READINGS.mean(axis=0)
    twin = ElasticNet(0.3 / 8, l1_ratio=l1_ratio, fit_intercept=False, tol=1e-12, max_iter=10**5)
    coefficients = model.predict_coefficients(READINGS)
    assert_allclose(coefficients, twin.fit(design, centred.T).coef_, atol=1e-4)
    assert (coefficients == 0).any()


def test_lasso_tunes_itself():
    assert (
        GappyPOD(l1_ratio=1).fit(READINGS, FIELDS).cv_error_
        < 1.2 * GappyPOD().fit(READINGS, FIELDS).cv_error_
    )


def test_sparse_map_is_the_lasso():
    model = PODPlus(prior="uniform", alpha=0.1, sparsity=0.3).fit(READINGS, FIELDS)
    coordinates = (FIELDS - FIELDS.mean(axis=0)) @ twins.pod(FIELDS).T
    for sensor, row in zip(READINGS.T, model.design_, strict=True):
        lasso = Lasso(0.3 * np.abs(sensor @ coordinates).max() / 30, tol=1e-12)
        assert_allclose(np.abs(row), np.abs(lasso.fit(coordinates, sensor).coef_), atol=1e-9)


def test_nonlinear_sensors_beat_the_linear_map(wake):
    fields = wake[1]
    sensors = RandomSensors(10, allowed=np.nan_to_num(fields.std(axis=0)) > 0.3).fit(fields)

    def squared(fields):
        return sensors.transform(fields) ** 2

    readings, errors = squared(fields), []
    for model in (GappyPOD(operator=squared), PODPlus()):
        model.fit(readings[:100], fields[:100])
        errors.append(nfe(fields[100:120], model.predict(readings[100:120]), model.mean_))
    assert errors[0] < 0.7 * errors[1]


def test_linear_function_equals_its_matrix():
    matrix = np.eye(40)[-8:]
    by_matrix, by_function = (
        GappyPOD(4, 0.1, operator=operator).fit(READINGS, FIELDS)
        for operator in (matrix, lambda fields: fields @ matrix.T)
    )
    assert_allclose(by_function.predict(READINGS), by_matrix.predict(READINGS), atol=1e-3)
    scorer = fast_loo(cv=5)["scoring"]
    expected = scorer(by_matrix, READINGS, FIELDS)
    assert scorer(by_function, READINGS, FIELDS) == pytest.approx(expected, rel=1e-3)
    with pytest.raises(ValueError, match="must give 8 readings"):
        GappyPOD(4, operator=lambda fields: fields[:, :3]).fit(READINGS, FIELDS)
    with pytest.raises(ValueError, match="l1_ratio=0"):
        GappyPOD(l1_ratio=1, operator=np.square).fit(READINGS, FIELDS)


def test_observability_follows_the_papers_formula():
    model = PCRReconstructor(4).fit(READINGS, FIELDS)
    modes, centred = model.components_.T, (FIELDS - model.mean_).T
    unseen = (modes.T - np.linalg.pinv(modes[-8:]) @ np.eye(40)[-8:]) @ centred
    found, size = observability(model, READINGS, FIELDS), np.linalg.norm(centred)
    assert_allclose(found.per_mode, np.linalg.norm(unseen, axis=1) / size)
    assert found.observability == pytest.approx(np.linalg.norm(unseen) / size)
    assert found.basis == pytest.approx(np.linalg.norm(singular_spectrum(FIELDS)[4:]) / size)
    assert found.total == pytest.approx(nfe(FIELDS, model.predict(READINGS), model.mean_))
    with pytest.raises(ValueError, match="gaps"):
        observability(model, READINGS, np.where(FIELDS > 2, np.nan, FIELDS))
