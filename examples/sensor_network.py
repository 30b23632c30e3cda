"""
Place sensors, lose some, and find a faulty one
===============================================

Choose cells for twelve probes that must stay out of the near wake, then run the network
as it decays.
"""

import numpy as np
from sklearn.pipeline import make_pipeline

import skflowrec as sk
from skflowrec.datasets import load_cylinder_wake
from skflowrec.plot import ErrorBarDisplay, SensorCountDisplay

wake = load_cylinder_wake()
train, test = wake.fields[:100], wake.fields[100:]
downstream = wake.x[:, None] > 2
pipe = make_pipeline(
    sk.OptimalSensors(12, allowed=downstream, min_distance=10, noise_std=0.02),
    sk.PODPlus(noise_std=0.02),
)
sensors, model = pipe.fit(train, train)

# %%
# The sensors come in order of worth, so this curve says how many to buy.

SensorCountDisplay.from_estimator(sensors).figure_.savefig("sensor_count.png")

# %%
# The real probes are noisy, as the model was told. Then three die: their readings are NaN.

readings = sensors.transform(test) + 0.02 * np.random.default_rng(0).standard_normal((51, 12))
decayed = readings.copy()
decayed[:, :3] = np.nan
for name, values in [("All alive", readings), ("Three dead", decayed)]:
    lower, upper = sk.predict_interval(model, values)
    held = ((lower <= test) & (test <= upper))[:, ~wake.body].mean()
    error = sk.nfe(test, model.predict(values), model.mean_)
    print(f"{name}: error {error:.2f}, and the 95% interval holds {held:.0%} of the values")

display = ErrorBarDisplay.from_estimator(model, decayed, sensors=sensors, coords=(wake.x, wake.y))
display.figure_.savefig("error_bars.png")

# %%
# A probe that drifts disagrees with the others.

readings[:, 7] += 2
print("Mean score of each sensor:", sk.sensor_scores(model, readings).mean(axis=0).round(1))
