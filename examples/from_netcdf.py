"""
From a NetCDF file and a CSV log to a NetCDF file
=================================================

::

    python examples/from_netcdf.py FIELDS.nc LOG.csv OUT.nc

The log has one reading a line, with dates as in 2003-01-15 and decimal points::

    time,lat,lon,value
    2003-01-15,0,-140,26.4

The columns that give the place are named as the file's coordinates. The model learns
anomalies from the snapshots outside the log's span of time; those at the log's times
score it against climatology. Without paths, the script makes up a sea of its own.
"""

import argparse
import csv
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import skflowrec as sk
from skflowrec.datasets import make_turbulence
from skflowrec.plot import ErrorBarDisplay


def read_log(path, field):
    """Give the stations' coordinates, and their readings with one column a station."""
    text = pd.read_csv(
        path, sep=None, engine="python", encoding="utf-8-sig", dtype=str, skipinitialspace=True
    )
    text = text.rename(columns=lambda name: name.strip().lower()).dropna(how="all")
    place = [name for name in field.coords if name != "time" and name.lower() in text]
    if not place or not {"time", "value"} <= set(text) or text["value"].isna().all():
        needed = ", ".join(["time", *field.dims[1:], "value"])
        raise ValueError(f"{path} needs the columns {needed}, with readings. It has {list(text)}.")
    log = pd.DataFrame({name: text[name.lower()].astype(float) for name in [*place, "value"]})
    times = pd.to_datetime(text["time"].str.strip(), format="ISO8601", utc=True, errors="coerce")
    log = log.assign(time=times.dt.tz_localize(None)).drop_duplicates()
    keys = log[["time", *place]]
    if len(bad := keys.index[keys.isna().any(axis=1) | keys.duplicated()]):
        raise ValueError(
            f"Line {bad[0] + 2} of {path}, {text.loc[bad[0]].tolist()}, needs a date as in "
            "2003-01-15 and a place, which no other line has together."
        )
    log["value"] = log["value"].replace([-999, -9999], np.nan)
    log["station"] = log[place].astype(str).agg(" ".join, axis=1)
    readings = log.pivot(index="time", columns="station", values="value")
    return log.groupby("station")[place].first(), xr.DataArray(readings)


def reconstruct(fields_path, log_path, out_path, variable=None, cycle="month"):
    dataset = xr.load_dataset(fields_path).convert_calendar(
        "standard", align_on="date", use_cftime=False
    )
    names = (
        [variable]
        if variable
        else [k for k, v in dataset.items() if "time" in v.dims and v.ndim > 2]
    )
    if len(names) != 1:
        raise ValueError(f"Say with --variable which of {list(dataset)} to reconstruct.")
    field = dataset[names[0]].transpose("time", ...)
    stations, readings = read_log(log_path, field)
    train = field.sel(time=(field.time < readings.time[0]) | (field.time > readings.time[-1]))
    climatology = train.groupby(f"time.{cycle}").mean()
    if unseen := set(readings[f"time.{cycle}"].values.tolist()) - set(climatology[cycle].values):
        raise ValueError(f"Outside the log's span, the fields have no {cycle} {sorted(unseen)}.")

    def usual(data):
        return climatology.sel({cycle: data[f"time.{cycle}"]}).drop_vars(cycle)

    latitude = next((field[name] for name in ("lat", "latitude") if name in field.coords), None)
    area = None if latitude is None else np.cos(np.radians(latitude))
    anomalies, baseline = train - usual(train), usual(readings)
    sensors = sk.PointSensors(stations).fit(train)
    model = sk.PODPlus(cell_weights=area).fit(sensors.transform(anomalies), anomalies)
    observed = readings.rename(station="sensor") - sensors.transform(baseline)
    anomaly, std = model.predict(observed, return_std=True)
    result = (baseline + anomaly).assign_attrs(field.attrs)
    xr.Dataset({field.name: result, f"{field.name}_std": std}).to_netcdf(out_path)
    print(f"Reconstructed {len(result)} snapshots from {len(stations)} stations.")

    known = {"time": np.intersect1d(field.time, result.time)}
    if len(known["time"]):
        truth, guess, reference = (data.sel(known) for data in (field, result, baseline))
        error = sk.nfe(truth, guess, reference, cell_weights=area)
        print(f"The error is {error:.3f} of climatology's.")
    ErrorBarDisplay.from_estimator(model, observed, sensors=sensors).figure_.savefig(
        Path(out_path).with_suffix(".png")
    )


def make_up_a_sea(folder):
    """Write eddies with seasons as a NetCDF file, and their last years at 25 buoys as a log."""
    time = pd.date_range("1950-01-01", periods=720, freq="MS")
    eddies = make_turbulence(4 * len(time), 32).fields[::4] / 5
    coords = {"time": time, "lat": 20.0 + np.arange(32), "lon": -60.0 + np.arange(32)}
    sea = xr.DataArray(eddies, coords, name="temperature", attrs={"units": "degC"})
    sea += 30 - sea.lat / 3 - 3 * np.cos(np.pi * sea["time.month"] / 6)
    sea.to_netcdf(folder / "fields.nc")
    sea[-60:, 3::6, 3::6].to_dataframe("value").to_csv(folder / "log.csv")
    return folder / "fields.nc", folder / "log.csv", "reconstruction.nc"


parser = argparse.ArgumentParser(description="Reconstruct fields from a log of readings.")
parser.add_argument("paths", nargs="*", metavar="FIELDS.nc LOG.csv OUT.nc")
parser.add_argument("--variable", help="the field, if the file has several")
parser.add_argument("--cycle", default="month", choices=["month", "dayofyear", "hour"])
options = parser.parse_args()
if len(options.paths) not in (0, 3) or len({Path(p).resolve() for p in options.paths}) < len(
    options.paths
):
    parser.error("give three different paths, or none")
with tempfile.TemporaryDirectory() as scratch:
    paths = options.paths or make_up_a_sea(Path(scratch))
    try:
        reconstruct(*paths, options.variable, options.cycle)
    except (ValueError, OSError, csv.Error) as error:
        parser.exit(1, f"{error}\n")
