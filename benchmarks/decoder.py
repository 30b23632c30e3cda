"""Time the decoder's whole fit beside the paper's network trained on every cell.

    python benchmarks/decoder.py [SHARED] [--device cuda] [--flows wake turbulence]

SHARED is a folder with the reference flows and their ``flows.py``. Without it the wake is
the one in the package. The baseline runs 100 epochs and its time is scaled, unless --full
asks for all of them and its error. Importing torch and starting CUDA are not timed.
"""

import argparse
import importlib
import sys
import time
from functools import partial

import numpy as np
from baseline import PaperNetwork

from skflowrec import BlockMeanSensors, RandomSensors, ShallowDecoderRegressor, nfe, wall_mask
from skflowrec._support.cache import CACHE
from skflowrec.datasets import load_cylinder_wake, make_turbulence

# Flow, sensors, split and signal-to-noise ratio.
REFERENCE_CASES = [
    ("wake", 5, "future", None),
    ("wake", 10, "future", 10),
    ("wake", 10, "future", 50),
    *[
        (name, p, split, None)
        for name, p in [("sst", 32), ("air", 8), ("jet", 32)]
        for split in ("future", "random")
    ],
]
TIMED_EPOCHS = 100


def reference(flows, name, n_sensors, split, snr):
    case = flows.case(name, n_sensors, split, snr=snr)
    return case.S_train, case.F_train, case.S_test, case.F_test


def packaged_wake():
    wake = load_cylinder_wake()
    readings = RandomSensors(5, allowed=wall_mask(wake.body)).fit_transform(wake.fields)
    return readings[:100], wake.fields[:100], readings[100:], wake.fields[100:]


def turbulence():
    """Give the paper's size: 800 training snapshots of 350 x 350, read by 36 block means."""
    fields = make_turbulence(1000, 350).fields
    readings = BlockMeanSensors(6).fit_transform(fields)
    test = np.random.default_rng(0).permutation(1000) >= 800
    return readings[~test], fields[~test], readings[test], fields[test]


def cases(shared):
    """Yield each case's flow, sensors, split and noise, and the function that loads it."""
    if shared:
        sys.path.insert(0, shared)
        flows = importlib.import_module("flows")
        yield from ((case, partial(reference, flows, *case)) for case in REFERENCE_CASES)
    else:
        yield ("wake", 5, "future", None), packaged_wake
    yield ("turbulence", 36, "random", None), turbulence


def measure(model, data, repeats=1):
    """Give the median time of a fit with an empty cache, and the test NFE."""
    readings, fields, test_readings, test_fields = data
    times = []
    for _ in range(repeats):
        CACHE.clear()
        start = time.perf_counter()
        model.fit(readings, fields)
        times.append(time.perf_counter() - start)
    return np.median(times), nfe(test_fields, model.predict(test_readings), model.mean_)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", nargs="?")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--flows", nargs="+", help="only these flows")
    parser.add_argument("--full", action="store_true", help="train the baseline to the end")
    options = parser.parse_args()

    noise = np.random.default_rng(0).standard_normal((40, 50))
    for model in (ShallowDecoderRegressor(max_epochs=10), PaperNetwork(epochs=10)):
        model.set_params(device=options.device).fit(noise[:, :3], noise)

    print("| Case | Decoder | NFE | Baseline | NFE | Times faster |\n" + "| --- " * 6 + "|")
    for (name, n_sensors, split, snr), load in cases(options.shared):
        if options.flows and name not in options.flows:
            continue
        data, cv = load(), "loo" if split == "random" else 5
        decoder = ShallowDecoderRegressor(device=options.device, random_state=0, cv=cv)
        ours, our_error = measure(decoder, data, repeats=3)
        baseline = PaperNetwork.for_flow(name, device=options.device)
        scale = 1 if options.full else baseline.epochs / TIMED_EPOCHS
        baseline.epochs = round(baseline.epochs / scale)
        their_error = measure(baseline, data)[1]
        theirs = scale * baseline.training_time_
        label = f"{name}, {n_sensors}, " + (f"SNR {snr}" if snr else split)
        shown = f"{their_error:.3g}" if options.full else ""
        print(
            f"| {label} | {ours:.2f} s | {our_error:.3g} | {theirs:.1f} s | {shown} "
            f"| {theirs / ours:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
