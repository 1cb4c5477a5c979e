"""Whatever a file or a model's syntax holds, the outcome is a result or one of pyirt's errors."""

import contextlib
import json
import warnings
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import pyirt

from support import responses

SAVED = Path(__file__).parents[1] / "saved"
FILES = [SAVED / "version1.json", *sorted((SAVED / "norms1").glob("*.json"))]
DOCUMENTS = [path.read_text("utf-8") for path in FILES if path.stem != "expected"]
ODD = [
    None,
    True,
    -1,
    0,
    2,
    1e308,
    10**30,
    "",
    "x",
    "__import__('os')",
    [],
    {},
    [[]],
    [None],
    [1, 2],
]
DATA = responses(100, 6).set_axis(['a"); stop("', "=1+1", "<b>", "x", "y z", "2"], axis="columns")
STATEMENTS = "F1 F2 G COV MEAN CONSTRAIN CONSTRAINB START FIXED FREE PRIOR LBOUND UBOUND FREE[a] #"
PIECES = (
    "( ( ) ) , , , , - * 0 1 2 3 6 7 1-3 4-6 3-1 0.5 -1 1e999 nan 99999999999999999999 a1 a2 d g"
)
PIECES += " norm lnorm expbeta F1 F2 GROUP COV_11 MEAN_1 x <b> =1+1 = [ ] \\ ' \" ²"
MORE = settings(max_examples=20 * settings().max_examples)


@contextlib.contextmanager
def only_our_errors():
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(pyirt.PyirtError):
        yield


@MORE
@given(
    st.sampled_from(DOCUMENTS),
    st.lists(st.integers(0, 99), min_size=6, max_size=6),
    st.integers(0, len(ODD)),
)
def test_the_loader(tmp_path_factory, text, turns, choice):
    parent = document = json.loads(text)
    for turn in turns:
        keys = list(parent) if isinstance(parent, dict) else range(len(parent))
        key, holder = keys[turn % len(keys)], parent
        if not (isinstance(parent := parent[key], dict | list) and parent) or turn > 90:
            break
    holder.__delitem__(key) if choice == len(ODD) else holder.__setitem__(key, ODD[choice])
    (path := tmp_path_factory.getbasetemp() / "fuzzed.json").write_text(json.dumps(document))
    with only_our_errors():
        model = pyirt.load(path)
        assert repr(model)
        if isinstance(model, pyirt.Norms):
            age = np.mean(model.age_range) if model.outline.has_age else None
            assert np.shape(model.predict_norm(model.raw_range, age)) == (2,)


lines = st.builds(
    lambda name, pieces: f"{name} = {' '.join(pieces)}",
    st.sampled_from(STATEMENTS.split()),
    st.lists(st.sampled_from(PIECES.split()), max_size=9),
)
calls = st.builds(
    lambda name, parts: f"{name} = ({', '.join(parts)})",
    st.sampled_from(STATEMENTS.split()),
    st.lists(st.sampled_from(PIECES.split()[10:]), max_size=6),
)


@MORE
@given(
    st.sampled_from(["", "F1 = 1-6", "F1 = 1-3\nF2 = 4-6"]),
    st.lists(lines | calls | st.text(max_size=9), max_size=2),
)
def test_the_syntax(start, more):
    with only_our_errors():
        assert len(pyirt.mirt(DATA, "\n".join([start, *more]), "3PL", max_iter=0).coef()) == 6
