"""The flows, the clock and the tables that all the benchmarks share."""

import argparse
import importlib
import sys
import time
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.signal import lfilter

from skflowrec import RandomSensors, add_noise, wall_mask
from skflowrec._support.cache import CACHE
from skflowrec.datasets import load_cylinder_wake, make_turbulence

# Flow, sensors, split and signal-to-noise ratio.
WAKES = [("wake", 5, "future", None), ("wake", 2, "future", None)]
WAKES += [("wake", 10, "future", snr) for snr in (10, 50)]
REAL = [("sst", 32), ("air", 8), ("jet", 32)]
SPLITS = ("future", "random")


@dataclass(frozen=True)
class Case:
    S_train: np.ndarray
    F_train: np.ndarray
    S_test: np.ndarray
    F_test: np.ndarray
    cells: np.ndarray


class Flows:
    """The reference flows in the folder `shared`, or the built-in ones without it."""

    def __init__(self, shared):
        self.module = None
        if shared:
            sys.path.insert(0, shared)
            self.module = importlib.import_module("flows")
        self.noisy = REAL if shared else [("turbulence", 32)]
        onset = [("wake_onset", 5, "future", None)] if shared else []
        self.rows = (
            WAKES + onset + [(*flow, split, None) for flow in self.noisy for split in SPLITS]
        )

    def case(self, name, n_sensors, split="future", snr=None, seed=0):
        if self.module:
            return self.module.case(name, n_sensors, split, seed, snr)
        fields, allowed = built_in(name)
        n = len(fields)
        order = np.arange(n) if split == "future" else np.random.default_rng(0).permutation(n)
        train, test = map(np.sort, np.split(order, [100 if name == "wake" else 3 * n // 4]))
        sensors = RandomSensors(n_sensors, allowed, seed).fit(fields)
        readings = sensors.transform(fields)
        readings = add_noise(readings, snr, seed) if snr else readings
        return Case(readings[train], fields[train], readings[test], fields[test], sensors.cells_)


@cache
def built_in(name):
    if name == "wake":
        wake = load_cylinder_wake()
        return wake.fields, wall_mask(wake.body)
    return make_turbulence(800).fields, None


def label(name, n_sensors, split="future", snr=None):
    return f"{name}, {n_sensors}, " + (f"SNR {snr}" if snr else split)


def cv_for(split):
    return "loo" if split == "random" else 5


def synthetic(n, m, p, rank=300, seed=0):
    """Give readings and float32 fields with a power-law spectrum, memory in time, and noise."""
    rng = np.random.default_rng(seed)
    amplitudes = lfilter([0.6], [1, -0.8], rng.standard_normal((n, rank)), axis=0)
    amplitudes = (amplitudes / np.arange(1, rank + 1)).astype("f4")
    fields = rng.standard_normal((n, m), "f4")
    fields *= 0.05
    fields += amplitudes @ rng.standard_normal((rank, m), "f4")
    fields += 15
    return fields[:, rng.choice(m, p, replace=False)].copy(), fields


def ocean_size():
    """Give the size of the paper's ocean: 1,100 snapshots of 44,219 cells, 64 sensors."""
    return synthetic(1100, 44_219, 64)


def seconds(call, budget=1.0):
    """Give the least time of `call` from an empty cache, repeated for about `budget` seconds."""
    times = []
    while len(times) < 50 and sum(times) < (10 if len(times) < 2 else 1) * budget:
        CACHE.clear()
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def parser(doc):
    arguments = argparse.ArgumentParser(
        description=doc, formatter_class=argparse.RawTextHelpFormatter
    )
    arguments.add_argument(
        "shared", nargs="?", help="a folder with the reference flows and flows.py"
    )
    return arguments


def header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "| --- " * len(names) + "|")


def row(*cells):
    text = (f"{cell:.3g}" if isinstance(cell, float | np.floating) else str(cell) for cell in cells)
    print("| " + " | ".join(text) + " |", flush=True)
