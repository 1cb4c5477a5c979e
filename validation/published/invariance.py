"""The simulation of Ben Domingue's lesson "Parameter invariance"."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pyirt
from pyirt.data.columns import column_named
from pyirt.data.files import read_table
from pyirt.data.source import Source
from pyirt.data.tables import numbers_of
from pyirt.numerics.seeds import generator

PERSONS, ITEMS = 2000, 20


def simulated(seed: Any) -> pd.DataFrame:
    """A 2PL with a = exp(N(0, 0.3)), and standard normal difficulties and abilities."""
    random = generator(seed)
    items = {"a": random.lognormal(0, 0.3, ITEMS), "b": random.normal(size=ITEMS)}
    theta = random.normal(size=PERSONS)
    data = pyirt.from_coef(items, "2PL").simulate(theta=theta, seed=random)
    return data.assign(theta=theta, random_upper=random.permutation(PERSONS) % 2)


def read_sample(path: str) -> pd.DataFrame:
    table = read_table(Source(Path(path)))
    table = table.rename(columns={column_named(table, n): n for n in ("theta", "random_upper")})
    return table.assign(theta=numbers_of(table["theta"], "It holds the true abilities."))


def study(sample: pd.DataFrame) -> pd.DataFrame:
    """A column for each split. `sample` has the items, `theta` and `random_upper`."""
    data = sample.drop(columns=["theta", "random_upper"])
    at_random = pd.Categorical(np.where(sample["random_upper"], "high", "low"), ["low", "high"])
    checks = {
        "random": pyirt.check_invariance(data, at_random),
        "true ability": pyirt.check_invariance(data, sample["theta"]),
        "sum score (invalid)": pyirt.check_invariance(data, "sum", marginal=True),
        "sum score (conditional)": pyirt.check_invariance(data, "sum"),
    }
    columns = {name: check.table for name, check in checks.items()}
    table = pd.concat(columns, axis="columns", sort=False)
    table.loc["items that moved"] = [len(check.moved) for check in checks.values()]
    return table
