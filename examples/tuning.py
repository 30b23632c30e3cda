"""
Tune by hand, and see what limits the result
============================================

For sixteen noisy block means of the wake, one search over a pipeline finds the number of
modes and the penalty together, from one decomposition of the fields.
"""

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import skflowrec as sk
from skflowrec.datasets import load_cylinder_wake
from skflowrec.plot import ModesDisplay, SpectrumDisplay, TuningDisplay

wake = load_cylinder_wake()
train, test = wake.fields[:100], wake.fields[100:]
pipe = make_pipeline(sk.BlockMeanSensors(4), sk.GappyPOD(noise_std=0.02))
grid = {"gappypod__alpha": np.logspace(-10, -4, 13), "gappypod__n_components": [4, 8, 16]}

# %%
# The snapshots are in time order, so blocks are held out, not single rows.

search = GridSearchCV(pipe, grid, **sk.fast_loo(cv=5)).fit(train, train)
print(search.best_params_)
TuningDisplay.from_search(search).figure_.savefig("tuning.png")

# %%
# Is the error due to the modes or to the sensors?

errors = sk.observability(search, test, test)
print(f"NFE {errors.total:.2f}: modes {errors.basis:.2f}, sensors {errors.observability:.2f}")
ModesDisplay.from_estimator(search, n_modes=3, coords=(wake.x, wake.y)).figure_.savefig("modes.png")
SpectrumDisplay.from_estimator(search, test, test).figure_.savefig("spectrum.png")
