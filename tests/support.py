"""Small helpers that several test modules use."""

import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import settings

from validation.recipes import ItemRecipe, NormRecipe

deep = pytest.mark.skipif(settings().max_examples < 100, reason="needs HYPOTHESIS_PROFILE=deep")


def responses(persons=300, items=8, **recipe):
    return ItemRecipe(persons, items, **recipe).for_mirt("2PL").data


def norm_sample(groups=5, per_group=120, items=30, **recipe):
    study = NormRecipe(groups, per_group, items, **recipe).study()
    return study.raw, study.group


def pars(*rows, columns=("item", "name", "value")):
    return pd.DataFrame(rows, columns=list(columns))


def prior(*row):
    return pars(row, columns=("item", "name", "prior", "prior_1", "prior_2"))


def run_python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def assert_cites(report, known):
    assert report.ok, report.diagnosis
    assert str(known) in {row.note for row in report.rows}, report
