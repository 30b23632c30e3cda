"""Every public call beside its floor: the matrix product or memory copy that it cannot avoid.

    python benchmarks/calls.py [--shapes wide tall]

Each time is the least of several runs from an empty cache. Those over 10 ms are followed
by their ratio to the floor.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr
from common import header, row, seconds, synthetic
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skflowrec as sk

# Snapshots, grid, sensors and the share of land.
SHAPES = {
    "tiny": (30, (8, 9), 4, 0),
    "wide": (300, (400, 400), 20, 0),
    "tall": (40_000, (15, 20), 12, 0),
    "land": (900, (170, 310), 40, 0.35),
    "3-D": (500, (30, 50, 40), 25, 0),
}
KINDS = {
    "NumPy": lambda F: F,
    "masked": np.ma.masked_invalid,
    "xarray": lambda F: xr.DataArray(F, dims=("time", *"xyz"[: F.ndim - 1])),
    "dask": lambda F: da.from_array(F, (-1, *(-(-size // 2) for size in F.shape[1:])), name=False),
}
ALPHAS = np.logspace(-2, 2, 5)
time = partial(seconds, budget=0.3)


def make(n, grid, p, land):
    fields = synthetic(n, np.prod(grid), 1, rank=min(n, 100))[1].reshape(n, *grid)
    fields[:, : int(land * grid[0])] = np.nan
    return sk.RandomSensors(p).fit_transform(fields), fields


def floors(S, F):
    """Time the operations of which the floors are made."""
    flat = F.reshape(len(F), -1)
    valid = flat.compress(~np.isnan(flat[0]), axis=1)
    short = valid if len(valid) <= valid.shape[1] else valid.T
    gram, modes = short @ short.T, flat[: S.shape[1]]
    return {
        "basis": time(lambda: np.linalg.eigh((short @ short.T).astype(float))),
        "components": time(lambda: S.T @ flat),
        "modes": time(lambda: gram @ short),
        "copy": time(flat.copy),
        **{rows: time(lambda rows=rows: S[:rows] @ modes) for rows in (1, 400)},
    }


def interfaces(S, F, floor):
    """Yield the calls that differ with the kind of array, each with its floor."""
    fit = floor["basis"] + floor["components"]
    for kind, convert in KINDS.items():
        y, model = convert(F), sk.PODPlus()
        pipe = make_pipeline(sk.RandomSensors(S.shape[1]), sk.PODPlus())
        search = GridSearchCV(model, {"alpha": ALPHAS}, **sk.fast_loo(cv=5))
        yield f"fit, {kind}", partial(model.fit, S, y), fit
        yield f"Pipeline fit, {kind}", partial(pipe.fit, y, y), fit
        each = 2 * floor["copy"] + floor["components"]
        yield f"search of 5, {kind}", partial(search.fit, S, y), fit + len(ALPHAS) * each
        for rows in (1, 400):
            yield f"predict {rows}, {kind}", partial(model.predict, S[:rows]), floor[rows]
        yield f"Pipeline predict 400, {kind}", partial(pipe.predict, y[:400]), floor[400]
        yield f"score 400, {kind}", partial(model.score, S[:400], y[:400]), 2 * floor[400]


def features(S, F, floor, folder):
    """Yield the other calls on NumPy arrays, each with its floor."""
    fit, model = floor["basis"] + floor["components"], sk.PODPlus().fit(S, F)
    for method in (sk.PCRReconstructor, sk.GappyPOD, sk.PolynomialChaosReconstructor):
        yield f"{method.__name__} fit", partial(method().fit, S, F), fit
    yield (
        "GaussianProcessReconstructor fit",
        partial(sk.GaussianProcessReconstructor().fit, S, F),
        fit,
    )
    yield "predict with error bars", partial(model.predict, S[:400], True), 2 * floor[400]
    yield "predict_interval", partial(sk.predict_interval, model, S[:400]), 2 * floor[400]
    yield "sensor_scores", partial(sk.sensor_scores, model, S[:400]), floor[1]
    yield "novelty", partial(sk.novelty, model, S[:400]), floor[1]
    yield "nfe", partial(sk.nfe, F, F, model.mean_), 2 * floor["copy"]
    yield "OptimalSensors", partial(sk.OptimalSensors(S.shape[1]).fit, F), fit
    yield "BlockMeanSensors", partial(sk.BlockMeanSensors(4).fit_transform, F), 2 * floor["copy"]
    yield "loo_residuals", partial(sk.loo_residuals, model, S, F), fit + floor["modes"]
    compare = partial(sk.compare, [model], F, sk.RandomSensors(S.shape[1]), 3, verbose=False)
    yield "compare, 3 draws", compare, fit + 3 * (2 * floor["components"] + 3 * floor["copy"])
    gappy = np.where(np.random.default_rng(0).random(F.shape, "f4") < 0.2, np.nan, F)
    yield "fit with gaps", partial(sk.PODPlus().fit, S, gappy), fit
    path, raw = Path(folder, "model.npz"), Path(folder, "raw.npy")
    yield "save", partial(sk.save, model, path), time(partial(np.save, raw, model.components_))
    yield "load", partial(sk.load, path), time(partial(np.load, raw))


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    arguments.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    options = arguments.parse_args()
    results = {}
    for shape in options.shapes:
        readings, fields = make(*SHAPES[shape])
        floor = floors(readings, fields)
        with tempfile.TemporaryDirectory() as folder:
            for calls in (
                interfaces(readings, fields, floor),
                features(readings, fields, floor, folder),
            ):
                for name, call, least in calls:
                    took = time(call)
                    ratio = f" ({took / least:.1f})" if took > 0.01 else ""
                    results.setdefault(name, []).append(
                        f"{1e3 * took:.0f}{ratio}" if ratio else f"{1e3 * took:.1f}"
                    )
    header("Milliseconds (times the floor)", *options.shapes)
    for name, cells in results.items():
        row(name, *cells)
