"""Regenerate tables 1 to 5 and the figures of the shallow-decoder paper on the data at hand.

    python benchmarks/paper.py [--ocean sst.nc] [--draws 30] [--jobs 2] [--only 1 2 figures]

The flows are the built-in wake, a NetCDF file of ocean temperature with time first, and
two-dimensional turbulence. Without the file, table 4 is left out. Tables are printed, and
figures are written to the folder --out.
"""

import argparse
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from common import header, row
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skflowrec as sk
from skflowrec import plot
from skflowrec.datasets import load_cylinder_wake, make_turbulence

WAKE_SPLIT = [(np.arange(100), np.arange(100, 151))]


def paper_decoder(wide=False, noisy=False):
    """Give the network of the paper's tables 6 to 8, which states no number of epochs."""
    return sk.ShallowDecoderRegressor(
        (350, 400) if wide else (35, 40),
        "adam",
        activation="relu",
        skip_connection=False,
        solved_readout=False,
        batch_norm=True,
        dropout=0.1 if wide or noisy else 0.0,
        jitter=0,
        weight_decay=1e-7,
        learning_rate_decay=0.9,
        decay_epochs=25 if wide else 100,
        beta_2=0.999,
        batch_size=200 if wide else 32,
        max_epochs=500 if wide else 2000,
        cv="loo" if wide else 5,
    )


def defaults(cv=5):
    return {
        "default decoder": sk.ShallowDecoderRegressor(cv=cv),
        "default Gaussian process": sk.GaussianProcessReconstructor(cv=cv),
    }


def methods(p, k, cv=5, **network):
    """Give the paper's four rows, with its k*, and then our defaults.

    Its alphas belong to its own data, so those of `PODPlus` are tuned.
    """
    return {
        "pod": sk.GappyPOD(p, alpha=0),
        f"pod, k* = {k}": sk.PCRReconstructor(k),
        "pod plus, uniform prior": sk.PODPlus(prior="uniform", cv=cv),
        "pod plus, variance prior": sk.PODPlus(cv=cv),
        "shallow decoder": paper_decoder(**network),
        "default GappyPOD": sk.GappyPOD(cv=cv),
    } | defaults(cv)


def wake_and_sensors(p):
    """Give the wake and sensors on the downstream half of the wall, as in the paper."""
    wake = load_cylinder_wake()
    return wake.fields, sk.RandomSensors(p, sk.wall_mask(wake.body) & (wake.x[:, None] >= 0))


def at_random(test_size):
    return ShuffleSplit(1, test_size=test_size, random_state=0)


def experiments(number, ocean):
    """Yield the setting of each part of a table, and the arguments of `compare` for it."""
    if number == 1:
        for p, k in [(5, 4), (10, 8), (15, 12)]:
            yield f"{p} sensors", (methods(p, k), *wake_and_sensors(p)), {"cv": WAKE_SPLIT}
    elif number == 2:
        fields, sensors = wake_and_sensors(10)
        linear_only = ("pod", "pod, k* = 8", "default GappyPOD")
        chosen = {name: model for name, model in methods(10, 8).items() if name not in linear_only}
        squared = make_pipeline(sensors, FunctionTransformer(np.square))
        yield "10 squared sensors", (chosen, fields, squared), {"cv": WAKE_SPLIT}
    elif number == 3:
        for snr in (10, 50):
            options = {"cv": WAKE_SPLIT, "snr": snr}
            yield f"SNR {snr}", (methods(10, 2, noisy=True), *wake_and_sensors(10)), options
    elif number == 4 and ocean is not None:
        for p, k in [(32, 5), (64, 14)]:
            chosen = methods(p, k, "loo", wide=True)
            yield f"{p} sensors", (chosen, ocean, sk.RandomSensors(p)), {"cv": at_random(0.25)}
    elif number == 5:
        fields = make_turbulence(1000).fields
        chosen = {"shallow decoder": paper_decoder(wide=True)} | defaults("loo")
        for side in (6, 8, 11):
            yield (
                f"{side**2} blocks",
                (chosen, fields, sk.BlockMeanSensors(side)),
                {"cv": at_random(0.2)},
            )


def table(number, ocean, **options):
    header(f"Table {number}", "Method", "Training NME", "Training NFE", "Test NME", "Test NFE")
    for setting, arguments, particular in experiments(number, ocean):
        result = sk.compare(*arguments, **particular, **options)
        for i, name in enumerate(result["name"][:-1]):
            keys = ("train_nme", "train_nfe", "test_nme", "test_nfe")
            row(
                setting,
                name,
                *(f"{result[key][i]:.3g} ({result[key + '_std'][i]:.1g})" for key in keys),
            )


def modes_figure():
    wake = load_cylinder_wake()
    fields, sensors = wake_and_sensors(5)
    figure, axes = plt.subplots(3, 2, figsize=(10, 7), layout="constrained")
    models = {
        "POD mode": sk.PCRReconstructor(3),
        "Learned mode": paper_decoder().set_params(random_state=0),
    }
    for column, (name, model) in zip(axes.T, models.items(), strict=True):
        model.fit(sensors.fit_transform(fields)[:100], fields[:100])
        plot.ModesDisplay.from_estimator(model, n_modes=3, ax=column, coords=(wake.x, wake.y))
        for number, ax in enumerate(column, start=1):
            ax.set_title(f"{name} {number}")
    return figure


def flows_for_figures(ocean):
    """Yield names, readings, fields and training rows."""
    fields, sensors = wake_and_sensors(10)
    readings = sensors.fit_transform(fields)
    yield "wake", readings, fields, WAKE_SPLIT[0]
    yield "wake, SNR 10", sk.add_noise(readings, 10, 0), fields, WAKE_SPLIT[0]
    if ocean is not None:
        yield (
            "ocean",
            sk.RandomSensors(32).fit_transform(ocean),
            ocean,
            next(at_random(0.25).split(ocean)),
        )


def sweeps_figure(ocean):
    flows = list(flows_for_figures(ocean))
    figure, axes = plt.subplots(2, len(flows), figsize=(4 * len(flows), 6), layout="constrained")
    for column, (name, readings, fields, (train, _)) in zip(axes.T, flows, strict=True):
        sweeps = [
            (sk.PODPlus(), {"alpha": np.logspace(-10, 4, 29), "prior": ["variance", "uniform"]}),
            (sk.PCRReconstructor(), {"n_components": range(readings.shape[1] + 1)}),
        ]
        for ax, (model, grid) in zip(column, sweeps, strict=True):
            search = GridSearchCV(model, grid, **sk.fast_loo(cv=5)).fit(
                readings[train], fields[train]
            )
            plot.TuningDisplay.from_search(search, ax=ax).ax_.set(title=name, yscale="log")
    return figure


def spectra_figure(ocean):
    eddies = make_turbulence(1000).fields
    flows = [flow for flow in flows_for_figures(ocean) if "SNR" not in flow[0]]
    flows += [
        (
            "turbulence",
            sk.BlockMeanSensors(6).fit_transform(eddies),
            eddies,
            next(at_random(0.2).split(eddies)),
        )
    ]
    figure, axes = plt.subplots(1, len(flows), figsize=(4 * len(flows), 3.4), layout="constrained")
    for ax, (name, readings, fields, (train, test)) in zip(axes, flows, strict=True):
        cv = 5 if name == "wake" else "loo"
        models = {
            "PCR": sk.PCRReconstructor(cv=cv),
            "Decoder": sk.ShallowDecoderRegressor(random_state=0, cv=cv),
        }
        guesses = {
            key: m.fit(readings[train], fields[train]).predict(readings[test])
            for key, m in models.items()
        }
        plot.SpectrumDisplay.from_predictions(fields[test], guesses, ax=ax).ax_.set_title(name)
    return figure


def extrapolation_figure():
    """Show a snapshot between the training ones, and two ever farther after the last."""
    fields = make_turbulence(900).fields
    train = np.flatnonzero(np.arange(800) % 5 != 2)
    pipe = make_pipeline(
        sk.BlockMeanSensors(6), sk.ShallowDecoderRegressor(random_state=0, cv="loo")
    )
    pipe.fit(fields[train], fields[train])
    figure, axes = plt.subplots(3, 3, figsize=(11, 9), layout="constrained")
    for panels, (name, i) in zip(
        axes, [("Between", 402), ("5 after", 804), ("100 after", 899)], strict=True
    ):
        truth = fields[[i]]
        plot.ReconstructionDisplay.from_estimator(pipe, truth, truth, ax=panels)
        flag = ", flagged as novel" if sk.novelty(pipe, truth)[0] else ""
        panels[0].set_title(f"{name}: truth")
        panels[2].set_title(f"NFE {sk.nfe(truth, pipe.predict(truth), pipe[-1].mean_):.2f}{flag}")
    return figure


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    arguments.add_argument("--ocean", help="a NetCDF file with one field")
    arguments.add_argument("--draws", type=int, default=30)
    arguments.add_argument("--jobs", type=int, default=-1)
    arguments.add_argument(
        "--only", nargs="+", choices=(parts := [*"12345", "figures"]), default=parts
    )
    arguments.add_argument("--out", type=Path, default=Path("build/paper"))
    options = arguments.parse_args()
    ocean = xr.load_dataarray(options.ocean).to_numpy() if options.ocean else None
    for part in options.only:
        if part != "figures":
            table(int(part), ocean, n_draws=options.draws, n_jobs=options.jobs)
            continue
        options.out.mkdir(parents=True, exist_ok=True)
        figures = {"modes": modes_figure, "extrapolation": extrapolation_figure}
        figures |= {
            "sweeps": partial(sweeps_figure, ocean),
            "spectra": partial(spectra_figure, ocean),
        }
        for name, draw in figures.items():
            draw().savefig(options.out / f"{name}.png", dpi=70)
