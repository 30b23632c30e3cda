"""Time the decoder's whole fit beside the paper's network trained on every cell.

    python benchmarks/decoder.py [SHARED] [--device cuda] [--flows wake large] [--full]

"large" is turbulence of the paper's size, 800 x 122,500, which a CPU runs only if asked.
The baseline runs 100 epochs and its time is scaled, unless --full asks for all of them and
its error. Importing torch and starting CUDA are not timed.
"""

from functools import partial

import numpy as np
from baseline import PaperNetwork
from common import Case, Flows, cv_for, header, label, parser, row, seconds

from skflowrec import BlockMeanSensors, ShallowDecoderRegressor, nfe
from skflowrec.datasets import make_turbulence

TIMED_EPOCHS = 100
LARGE = ("large", 36, "random", None)


def large_case():
    fields = make_turbulence(1000, 350).fields
    readings = BlockMeanSensors(6).fit_transform(fields)
    test = np.random.default_rng(0).permutation(1000) >= 800
    return Case(readings[~test], fields[~test], readings[test], fields[test], cells=None)


def error(model, case):
    return nfe(case.F_test, model.predict(case.S_test), model.mean_)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--device", default="cpu")
    arguments.add_argument("--flows", nargs="+", help="only these flows")
    arguments.add_argument("--full", action="store_true", help="train the baseline to the end")
    options = arguments.parse_args()
    flows, device = Flows(options.shared), options.device
    rows = [*flows.rows, LARGE]
    names = options.flows or [name for name, *_ in (flows.rows if device == "cpu" else rows)]

    header("Case", "Decoder, s", "NFE", "Baseline, s", "NFE", "Times faster")
    for spec in (spec for spec in rows if spec[0] in names):
        case = large_case() if spec == LARGE else flows.case(*spec)
        decoder = ShallowDecoderRegressor(device=device, random_state=0, cv=cv_for(spec[2]))
        ours = seconds(partial(decoder.fit, case.S_train, case.F_train), repeats=3)

        baseline = PaperNetwork.for_flow(spec[0], device=device)
        epochs = baseline.epochs
        for count in (2, epochs if options.full else TIMED_EPOCHS):  # The first run warms up.
            baseline.set_params(epochs=count).fit(case.S_train, case.F_train)
        theirs = baseline.training_time_ * epochs / count
        their_error = error(baseline, case) if options.full else ""
        row(label(*spec), ours, error(decoder, case), theirs, their_error, theirs / ours)


if __name__ == "__main__":
    main()
