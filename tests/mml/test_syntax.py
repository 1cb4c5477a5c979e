import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyirt
from pyirt import ModelError
from pyirt.mml.specification import specify

from support import responses

DATA = responses(items=5)


def test_names_comments_and_continued_lines_are_read():
    by_name = """
        # the whole test
        Ability = item 0, item 1,
                  3:5
        CONSTRAIN = (item 0, 2, a1),  # these chain into one parameter
                    (2, 3, a1)
    """
    fits = [pyirt.mirt(DATA, syntax) for syntax in (by_name, "F = 1-5\nCONSTRAIN = (1-3, a1)")]
    assert fits[0].npar == 8
    assert fits[0].coef().equals(fits[1].coef())


def test_numbers_count_the_items_that_were_left_out_too():
    with pytest.warns(pyirt.DataWarning):
        fit = pyirt.mirt(
            DATA.assign(**{"item 0": 1}), "F = 1-5\nSTART = (1-2, a1, 2)\nFIXED = (1-2, a1)"
        )
    assert (fit.coef().a1 == 2).tolist() == [False, True, False, False, False]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("CONSTRIAN = (1-3, a1)", "the keyword is not one of 'CONSTRAIN'"),
        ("F = 1-3", "items of F once"),
        ("CONSTRAIN = (1-9, a1)", "not within the items 1-5"),
        ("CONSTRAIN = (1-3, a2)", "'a2' is neither an item nor a parameter"),
        ("CONSTRAIN = (1-3, a1, d)", "one for each item"),
        ("CONSTRAIN = (1-3, a1", "in brackets"),
        ("CONSTRAINB = (1-3, a1)", "two or more"),
        ("START = (1, a1)", r"START takes \(items, parameter, value\)"),
        ("START = (1, a1, high)", "'high' is not a number"),
        ("FREE[b] = (1, a1)", "no group 'b'"),
        ("FREE = (1, COV_11)", "no parameter 'COV_11', only 'a1', 'd'"),
        ("COV = F*G", r"COV = F\*F"),
        ('a"); stop("', "Expected a statement"),
    ],
)
def test_an_error_points_at_its_line(line, message):
    with pytest.raises(ModelError, match=f"Line 3 of the model.*{message}"):
        pyirt.mirt(DATA, f"F = 1-5\n\n{line}")


def test_fixing_needs_a_value():
    with pytest.raises(ModelError, match="no value for 'a1 of item 0'"):
        pyirt.mirt(DATA, "F = 1-5\nFIXED = (1, a1)")


_WORDS = ["1", "2-4", "0", "a1", "d", "GROUP", "COV_11", "norm", "nan", "-inf", "0.5", "", "(", "²"]
_KEYWORDS = ["CONSTRAIN", "FIXED", "FREE", "START", "LBOUND", "UBOUND", "PRIOR", "MEAN", "F"]
_BRACKETS = st.lists(st.sampled_from(_WORDS), max_size=5).map(",".join)
_LINES = st.builds("{} = ({})".format, st.sampled_from(_KEYWORDS), _BRACKETS) | st.text(max_size=9)


@settings(max_examples=20 * settings().max_examples)
@given(st.lists(_LINES, max_size=3))
def test_any_text_is_a_usable_table_or_a_model_error(lines):
    with contextlib.suppress(ModelError):
        table = specify(DATA, "\n".join(["F = 1-5", *lines]), None).table
        assert (table.lower <= table.upper).all()
        assert table.to_frame().value.notna().all()


def test_a_tie_that_crosses_the_start_values_is_still_fitted():
    data = pyirt.simdata(1.2, [[3, 2], [-1, -2], [1, 0], [0.5, -0.5]], 600, seed=0)
    fit = pyirt.mirt(data, "F = 1-4\nCONSTRAIN = (1, 2, d2), (1-4, a1)")
    assert fit.converged
    assert (fit.coef().d1 > fit.coef().d2).all()
    with pytest.raises(pyirt.ModelError, match="intercepts must fall"):
        pyirt.mirt(data, "F = 1-4\nCONSTRAIN = (1, 2, d1, d2), (1, 2, d2, d1)")
