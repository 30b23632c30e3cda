"""
A live stream from one sensor
=============================

One reading cannot tell the phase of the shedding, but its recent history can. The stream
starts cold, so the first reconstructions lack part of their past.
"""

from collections import deque

import matplotlib.pyplot as plt
import numpy as np

import skflowrec as sk
from skflowrec.datasets import load_cylinder_wake

LAGS = 16
wake = load_cylinder_wake()
readings = sk.RandomSensors(1, allowed=sk.wall_mask(wake.body)).fit_transform(wake.fields)
model = sk.GaussianProcessReconstructor()
model.fit(sk.delay_embed(readings[:100], LAGS), wake.fields[:100])

# %%
# Keep the last readings, and build only the newest row.

recent, errors, expected = deque(maxlen=LAGS + 1), [], []
for reading, truth in zip(readings[100:], wake.fields[100:], strict=True):
    recent.append(reading)
    field, std = model.predict(sk.delay_embed(recent, LAGS, at=[-1]), return_std=True)
    errors.append(np.sqrt(np.nanmean((field - truth) ** 2)))
    expected.append(np.sqrt(np.nanmean(std**2)))

figure, ax = plt.subplots(layout="constrained")
ax.semilogy(errors, ".-", label="Error")
ax.semilogy(expected, label="Error bar")
ax.set(xlabel="Readings since the start", ylabel="Root-mean-square vorticity")
ax.legend()
figure.savefig("live_stream.png")
