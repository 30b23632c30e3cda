"""The manual's code runs, and the example that reads users' files reads them right."""

import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from cases import ocean

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES)
def test_page_runs(page, capsys):
    exec(compile("\n".join(PAGES[page]), page, "exec"), {"__name__": "page"})
    assert "nan" not in capsys.readouterr().out


@pytest.fixture
def run_on_log(monkeypatch):
    sea = ocean(90, noise=0)
    sea.to_netcdf("sea.nc")
    log = sea[40:50, -1, :8].to_dataframe("value").to_csv()

    def run(change):
        Path("log.csv").write_text(change(log), "utf-8")
        monkeypatch.setattr(sys, "argv", ["from_netcdf.py", "sea.nc", "log.csv", "out.nc"])
        runpy.run_path(str(ROOT / "examples" / "from_netcdf.py"))
        return np.abs(xr.load_dataset("out.nc").sst - sea).max()

    return run


@pytest.mark.parametrize(
    "change",
    [
        lambda log: log,
        lambda log: "\ufeff" + log.replace(",", ";").replace("time", " Time").replace("\n", "\r\n"),
        lambda log: re.sub(r"[\d.]+\n$", "-999\n\n", log),
    ],
)
def test_netcdf_example_recovers_the_sea(run_on_log, change):
    assert run_on_log(change) < 1e-6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.replace("2020-02-10", "10/02/2020"), "10/02/2020"),
        (lambda log: log.replace("value", "temp"), "needs the columns"),
        (lambda log: log + log.splitlines()[1].rpartition(",")[0] + ",1\n", "Line 82"),
    ],
)
def test_netcdf_example_names_what_is_wrong(run_on_log, capsys, change, message):
    with pytest.raises(SystemExit):
        run_on_log(change)
    assert message in capsys.readouterr().err
