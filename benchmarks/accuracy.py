"""Test NFE with default parameters, as the mean over the sensor draws of seeds 0 to 2.

python benchmarks/accuracy.py [SHARED] [--only methods placement faults bars history gaps]
"""

from functools import partial

import numpy as np
from common import Flows, cv_for, header, label, parser, row
from scipy.ndimage import gaussian_filter
from sklearn.pipeline import make_pipeline

import skflowrec as sk

SEEDS = range(3)
METHODS = {
    "Decoder": partial(sk.ShallowDecoderRegressor, random_state=0),
    "Gaussian process": sk.GaussianProcessReconstructor,
    "PODPlus": sk.PODPlus,
    "GappyPOD": sk.GappyPOD,
    "PCR": sk.PCRReconstructor,
}


def error(model, case, readings=None):
    predicted = model.predict(case.S_test if readings is None else readings)
    return sk.nfe(case.F_test, predicted, case.F_train.mean(axis=0, dtype=float))


def coverage(model, case, readings, cells=np.s_[:]):
    lower, upper, truth = (
        part.reshape(len(part), -1)[:, cells]
        for part in (*sk.predict_interval(model, readings), case.F_test)
    )
    return np.mean(((lower <= truth) & (truth <= upper))[~np.isnan(truth)])


def table(flows, rows, columns, measure):
    """Print `measure(case)`, one number a column, averaged over the seeds."""
    header("Flow, sensors, split", *columns)
    for key in rows:
        row(label(*key), *np.mean([measure(flows.case(*key, seed=s), key) for s in SEEDS], axis=0))


def methods(flows):
    def measure(case, key):
        models = (method(cv=cv_for(key[2])) for method in METHODS.values())
        return [error(model.fit(case.S_train, case.F_train), case) for model in models]

    table(flows, flows.rows, METHODS, measure)

    def squared(case, key):
        def operator(fields):
            return fields.reshape(len(fields), -1)[:, case.cells] ** 2

        models = METHODS["Decoder"](), sk.GappyPOD(operator=operator), sk.PODPlus()
        return [error(m.fit(case.S_train**2, case.F_train), case, case.S_test**2) for m in models]

    table(flows, [("wake", 10)], ["Squared sensors: decoder", "GappyPOD", "PODPlus"], squared)


def placement(flows):
    header(
        "Flow, sensors", "variance", "qr", "leverage", "Expected (variance)", "95% interval holds"
    )
    for name, p in flows.noisy:
        case = flows.case(name, p)
        pipes = [
            make_pipeline(sk.OptimalSensors(p, method), sk.PODPlus()).fit(
                case.F_train, case.F_train
            )
            for method in ("variance", "qr", "leverage")
        ]
        errors = [error(pipe, case, case.F_test) for pipe in pipes]
        row(
            f"{name}, {p}",
            *errors,
            pipes[0][0].expected_error_[-1],
            coverage(pipes[0], case, case.F_test),
        )


def with_dead(case):
    """Give the test readings with the first quarter of the sensors dead, and their number."""
    readings, count = case.S_test.copy(), -(-len(case.cells) // 4)
    readings[:, :count] = np.nan
    return readings, count


def faults(flows):
    def measure(case, key):
        (readings, count), results = with_dead(case), []
        for method in list(METHODS.values())[:3]:
            model, refit = (method().fit(case.S_train[:, i:], case.F_train) for i in (0, count))
            results += [error(model, case, readings), error(refit, case, readings[:, count:])]
        offsets = 3 * np.diag(case.S_train.std(axis=0))
        live = np.flatnonzero(np.ptp(case.S_train, axis=0))
        hits = [sk.sensor_scores(model, case.S_test + offsets[j]).argmax(axis=1) == j for j in live]
        return [*results, np.mean(hits), sk.novelty(model, case.S_test).mean()]

    columns = [f"{name}, {kind}" for name in list(METHODS)[:3] for kind in ("dead", "refitted")]
    table(flows, [*flows.noisy, ("wake", 10)], [*columns, "Fault found", "Flagged novel"], measure)


def bars(flows):
    def measure(case, key):
        models = [method().fit(case.S_train, case.F_train) for method in METHODS.values()]
        results = [coverage(model, case, case.S_test) for model in models]
        noisy = case.S_test + 0.5 * np.random.default_rng(0).standard_normal(case.S_test.shape)
        aware = sk.PODPlus(noise_std=0.5).fit(case.S_train, case.F_train)
        noise = [coverage(aware, case, noisy, cells) for cells in (np.s_[:], case.cells)]
        return [*results, coverage(models[2], case, with_dead(case)[0]), *noise]

    table(
        flows, flows.noisy, [*METHODS, "A quarter dead", "Noise of 0.5", "At its sensors"], measure
    )


def history(flows):
    for key, lags in [
        (("wake", 1), 16),
        (("wake", 10, "future", 10), 16),
        ((flows.noisy[0][0], 3), 12),
    ]:

        def measure(case, key, lags=lags):
            readings = np.vstack([case.S_train, case.S_test])
            splits = (np.split(sk.delay_embed(readings, k), [len(case.S_train)]) for k in (0, lags))
            model = sk.GaussianProcessReconstructor()
            return [error(model.fit(train, case.F_train), case, test) for train, test in splits]

        table(flows, [key], ["No history", f"{lags} lags"], measure)


def gaps(flows):
    def measure(case, key):
        noise = np.random.default_rng(0).standard_normal(case.F_train.shape)
        chances = noise, gaussian_filter(noise, 5, axes=range(1, noise.ndim))
        gappy = [np.where(c > np.quantile(c, 0.8), np.nan, case.F_train) for c in chances]
        return [error(sk.PODPlus().fit(case.S_train, y), case) for y in (case.F_train, *gappy)]

    table(flows, flows.noisy, ["Complete", "20% missing at random", "20% in patches"], measure)


if __name__ == "__main__":
    sections = {part.__name__: part for part in (methods, placement, faults, bars, history, gaps)}
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=sections, default=sections)
    options = arguments.parse_args()
    for section in options.only:
        sections[section](Flows(options.shared))
