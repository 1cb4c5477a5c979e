import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit

import pyirt
from pyirt import DataError, DataWarning, ModelError
from pyirt.norming.averaged.candidates import _item_links
from pyirt.norming.averaged.cells import tabulate
from pyirt.norming.averaged.curves import AgeBasis
from pyirt.norming.averaged.likelihood import Candidate
from pyirt.norming.averaged.transforms import RankLink, SmoothLink
from validation.published.norming.cycles import Cell, cycle
from validation.published.norming.populations import OTHERS

close = np.testing.assert_allclose


def sums(random, age):
    return random.binomial(30, expit(random.normal((age - 9) / 2)))


def heaped(random, age):
    exact = random.normal(5 * age, 8)
    return np.where(random.random(age.size) < 0.6, 5 * np.round(exact / 5), exact.round())


SCORES = {
    "sums": sums,
    "binary": lambda r, age: r.binomial(1, expit(age - 9)),
    "many zeros": lambda r, age: r.poisson(r.gamma(2, age / 2)) * (r.random(age.size) > 0.4),
    "capped times": lambda r, age: np.minimum(r.lognormal(5 - age / 10, 0.5), 120),
    "a long tail": lambda r, age: r.lognormal(age / 10, 1.3),
    "heaped": heaped,
    "rounded means": lambda r, age: (1 + r.binomial(12, expit(r.normal(age / 3 - 3))) / 3).round(2),
    "Likert from 10": lambda r, age: 10 + r.binomial(40, expit(r.normal(age / 3 - 5.5, 1.3))),
    "negative": lambda r, age: r.normal(age - 9, 3).round(),
    "steep": lambda r, age: r.normal(6 * age, 1),
}


def drawn(kind="sums", n=1500, seed=0):
    random = np.random.default_rng(seed)
    age = random.uniform(6, 12, n)
    return SCORES[kind](random, age).astype(float), age


def error(norms, draw, ages=(6.2, 7.5, 9, 10.5, 11.8)):
    """The RMSE against the mid-ranks of a large sample at each age."""
    squares = []
    for age in ages:
        everyone = np.sort(draw(np.random.default_rng(1), np.full(100_000, float(age))))
        some = everyone[250::500]
        ranks = np.searchsorted(everyone, some) + np.searchsorted(everyone, some, "right")
        true = 50 + 10 * stats.norm.ppf(ranks / 2 / everyone.size)
        squares.append((norms.predict_norm(some, age) - true.clip(20, 80)) ** 2)
    return np.sqrt(np.mean(squares))


@pytest.mark.parametrize("kind", SCORES)
def test_norms_are_near_the_truth_for_any_kind_of_score(kind):
    assert error(pyirt.fit_norms(*drawn(kind, 6000)), SCORES[kind]) < 0.6


@pytest.mark.parametrize("population", ["logistic", *OTHERS])
def test_it_is_more_accurate_than_cnorms_methods(population):
    methods = ["fit_norms", "cnorm", "betabinomial", "shash"]
    runs = [cycle(Cell(population, 30, 0, 2800), 1, number, methods) for number in range(4)]
    ours, *others = np.array(runs)[:, :, 0].mean(axis=0)
    assert ours < 1.05 * np.nanmin(others)


@pytest.mark.filterwarnings("ignore:The raw score -")
@given(st.sampled_from(list(SCORES)), st.integers(30, 900), st.integers(0, 999), st.booleans())
def test_a_better_raw_score_never_gets_a_lower_norm(kind, n, seed, descend):
    raw, age = drawn(kind, n, seed)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        norms = pyirt.fit_norms(raw, age, descend=descend, real=raw)
    scores = np.union1d(np.linspace(raw.min() - 1, raw.max() + 1, 150), raw)[:, None]
    found = norms.predict_norm(scores, np.linspace(*norms.age_range, 9), 0, 100)
    assert (np.diff(found, axis=0) * (-1 if descend else 1)).min() >= 0


def test_order_age_units_and_scale_do_not_matter():
    raw, age = drawn()
    expected = pyirt.fit_norms(raw, age).predict_norm(raw, age)
    other = pyirt.fit_norms(raw[::-1], 12 * (age[::-1] + 40), scale="IQ", descend=True)
    close(other.predict_norm(raw, 12 * (age + 40)), 100 - 1.5 * (expected - 50), atol=1e-6)


def test_weights_undo_a_biased_sample_and_their_scale_is_irrelevant():
    raw, age = drawn(n=9000)
    chances = np.where(raw > 15, 1.0, 0.4)
    kept = np.random.default_rng(2).random(raw.size) < chances
    raw, age, weights = raw[kept], age[kept], 1 / chances[kept]
    weighted = pyirt.fit_norms(raw, age, weights=weights)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        assert error(weighted, sums) < 0.6 < 2 < error(pyirt.fit_norms(raw, age), sums)
    larger = pyirt.fit_norms(raw, age, weights=1000 * weights)
    close(larger.intervals(15, 9), weighted.intervals(15, 9), atol=1e-5)


def test_two_groups_give_norms_between_theirs_with_more_doubt():
    random, age = np.random.default_rng(0), np.repeat([8.0, 10.0], 400)
    norms = pyirt.fit_norms(sums(random, age), age, 30)
    assert error(norms, sums, [8, 9, 10]) < 1.2
    young, between, old = norms.intervals(15, [8, 9, 10]).itertuples()
    assert young.norm > between.norm > old.norm
    assert between.SE_norming > max(young.SE_norming, old.SE_norming)


def test_a_few_slips_do_not_bend_the_norms():
    raw, age = drawn("steep", 3000)
    raw[np.argsort(age)[:3]] = raw.max()
    assert error(pyirt.fit_norms(raw, age), SCORES["steep"]) < 0.8


def test_a_change_of_test_form_is_named():
    raw, age = drawn(n=4000)
    with pytest.warns(DataWarning, match=r"do not follow the data. Near age (8\.[6-9]|9)"):
        pyirt.fit_norms(raw + 25 * (age > 9), age)


@pytest.mark.parametrize("link", range(3))
def test_gradients_match_differences_and_information_is_their_variance(link):
    raw, age = drawn(n=600)
    cells = tabulate(pyirt.fit_norms(raw, age).sample)
    links = _item_links(cells, (0, 30))[0], SmoothLink(cells, (0, 30)), RankLink(cells)
    candidate = Candidate(links[link], cells, AgeBasis(6, 12))
    point = candidate.start()
    point += np.random.default_rng(0).normal(0, 0.01, point.size)
    found, nudges = candidate.evaluate(point), 1e-6 * np.eye(point.size)
    rises = [
        candidate.evaluate(point + n).loglik - candidate.evaluate(point - n).loglik for n in nudges
    ]
    close(found.gradient, np.divide(rises, 2e-6), rtol=1e-3, atol=1e-2)

    def chances(at):
        return np.diff(candidate.shares_below(at), prepend=0, append=1)

    slopes = np.array([(chances(point + n) - chances(point - n)) / 2e-6 for n in nudges])
    per_cell = cells.counts.sum(axis=1)[:, None] / (chances(point) + 1e-7)
    expected = np.einsum("pbc,bc,qbc->pq", slopes, per_cell, slopes)
    close(found.information, expected, atol=0.01 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_score": 20}, r"in row \d+ is 2\d, above max_score=20"),
        ({"min_score": 5}, "below min_score=5"),
        ({"max_score": "30"}, "must be a number"),
        ({"age": np.r_[999, np.linspace(6, 12, 1499)]}, "The ages 999 lie far"),
        ({"raw": [1, 2, 3], "age": [6, 7, 8]}, "3 complete cases are too few"),
    ],
)
def test_bad_input_is_refused(options, message):
    raw, age = drawn()
    with pytest.raises((DataError, ModelError), match=message):
        pyirt.fit_norms(**{"raw": raw, "age": age} | options)


def test_a_long_tail_is_not_taken_for_codes_but_a_code_in_it_is():
    raw, age = drawn("a long tail")
    top = np.sort(raw)[-2]
    assert pyirt.fit_norms(np.append(raw, 3 * top), np.append(age, 9)).raw_range[1] >= 3 * top
    with pytest.raises(DataError, match="9999 lie far"):
        pyirt.fit_norms(np.append(raw, 9999), np.append(age, 9))


@pytest.mark.parametrize(("code", "count"), [(999, 300), (-99, 500), (-1, 50), (99, 3)])
def test_common_codes_are_refused_too(code, count):
    raw, age = drawn("Likert from 10")
    raw = (raw - 10) * 2
    raw[:count] = code
    with pytest.raises(DataError, match=f"scores {code} lie far"):
        pyirt.fit_norms(raw, age)


def test_a_thin_tail_of_counts_is_not_taken_for_codes():
    assert (
        pyirt.fit_norms([*(np.arange(1, 700) ** -0.7 * 66).round(), 77, 78, 88]).raw_range[1] == 88
    )


def test_one_fraction_among_whole_scores_changes_little():
    raw, age = drawn()
    clean, slipped = (pyirt.fit_norms([*raw, last], [*age, 9]) for last in (20, 20.3))
    close(slipped.raw_table(11), clean.raw_table(11))


def test_one_huge_weight_is_named():
    with pytest.warns(DataWarning, match="count like 6. The largest is in row 0"):
        pyirt.fit_norms(*drawn(), weights=np.r_[999, np.ones(1499)])


def test_fast_growth_in_a_corner_of_the_ages_is_not_taken_for_spread():
    def lifespan(random, age):
        return random.normal(80 - 60 * np.exp(-(age - 3) / 4) - 0.004 * (age - 20) ** 2, 5).round()

    random = np.random.default_rng(0)
    age = random.uniform(4, 90, 6000)
    norms = pyirt.fit_norms(lifespan(random, age), age)
    assert error(norms, lifespan, [4.5, 5, 6, 8]) < 1.3
    widths = norms.tables().long.eval("age_to - age_from")
    assert widths.iloc[0] < 0.1 < 4 < widths.max()
