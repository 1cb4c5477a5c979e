"""Each statement means to pyirt what it means to mirt's own parser."""

from pathlib import Path

import numpy as np
import pytest

import pyirt
import validation
from r_bridge import routing

from support import responses

DATA, GROUP = responses(600, 5, categories=3, groups=2), ["a", "b"] * 300
SINGLE = [
    "F = 1-4",
    "F = 1-5\nCONSTRAIN = (1-3, a1), (4, 5, d2)",
    "F = 1-5\nCONSTRAIN = (1, 2, d1, d2)",
    "F = 1-5\nSTART = (1, a1, 1.5)\nFIXED = (1, a1)\nCOV = F*F",
    "F = 1-5\nSTART = (2, d1, 1.5)\nFIXED = (2, d1)\nMEAN = F",
    "F = 1-5\nLBOUND = (1, a1, 1.6)\nUBOUND = (2, a1, 0.9)\nSTART = (1, a1, 1.7), (2, a1, 0.8)",
    "F = 1-5\nPRIOR = (1-3, a1, lnorm, 0.7, 0.2), (4, d1, norm, 0, 0.1)",
]
GROUPED = [
    "F = 1-5\nCONSTRAIN = (1-5, a1)",
    "F = 1-5\nCONSTRAINB = (1-5, a1), (1-3, d1)\nFREE[b] = (GROUP, MEAN_1), (GROUP, COV_11)",
]


@pytest.mark.filterwarnings("ignore::r_bridge.RWarning")
@pytest.mark.parametrize("syntax", SINGLE + GROUPED)
def test_the_estimates_are_those_that_mirt_reads_from_the_syntax(new_mirt, syntax):
    group = GROUP if syntax in GROUPED else None
    r = routing.package("mirt")
    r.call("source", file=str(Path(__file__).with_name("mirt_syntax.R")))
    theirs = r.call(
        "fit_syntax", codes=DATA.to_numpy(), syntax=syntax, itemtype="gpcm", groups=group
    )
    options = {"itemtype": "gpcm", "compat": True}
    ours = (
        pyirt.multiple_group(DATA, syntax, group, **options)
        if group
        else pyirt.mirt(DATA, syntax, **options)
    )
    assert ours.npar == theirs["npar"].item()
    np.testing.assert_allclose(ours.table.value[ours.table.free], theirs["estimates"], atol=1e-4)


def test_a_model_in_syntax_passes_the_three_layers(live_mirt):
    report = validation.check(validation.MirtStudy("syntax", DATA, {"model": SINGLE[1]}))
    assert report.ok, report.diagnosis
