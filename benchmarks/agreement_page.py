"""docs/agreement.md, from the reports of a deep run."""

import re

import pandas as pd

import pyirt
from validation import Report

# A pattern for "family | case | quantity", pyirt's function and R's. The first that matches counts.
FUNCTIONS = [
    (r"^(EAP|MAP|ML|WLE) \|", "`fscores` of `from_coef`", "`fscores(response.pattern = )`"),
    (r"^(raschmodel|pcmodel|rsmodel) \|", "`itempar`, `threshpar`", "`itempar`, `threshpar`"),
    (
        r"^andersen \||\| (Andersen|df$|p-value|Wald errors|difficulties by)",
        "`andersen_test`",
        "psychotools' fits by group",
    ),
    (
        r"^psychotools .*\| (difficulties|thresholds|their errors)",
        "`itempar`, `threshpar`",
        "`itempar`, `threshpar`",
    ),
    (r"^psychotools .*abilities$", "`personpar`", "`personpar`"),
    (r"^psychotools .*contributions$", "`estfun`", "`estfun`"),
    (r"^psychotools", "`raschmodel`, `pcmodel`, `rsmodel`", "the same"),
    (r"^lme4", "`mixed_model`", "`lme4::lmer`"),
    (r"^WeMix", "`mixed_model(survey_weights=)`", "`WeMix::mix`"),
    (r"automatic groups$", "`get_groups`", "`getGroups`"),
    (r"RakingRecipe", "`compute_weights`", "`computeWeights`"),
    (r"^conventional \||'conventional'", "`conventional_norms`", "`rankByGroup`"),
    (r"^betabinomial \||'betabinomial'", "`cnorm_betabinomial`", "`cnorm.betabinomial`"),
    (r"'shash'", "`cnorm_shash`", "`cnorm.shash`"),
    (r"'cv'", "`cnorm_cv`", "`cnorm` on the same splits"),
    (
        r"^cnorm \||^cNORM .*\| (norm|raw) scores",
        "`predict_norm`, `predict_raw`",
        "`predictNorm`, `predictRaw`",
    ),
    (r"^cNORM .*\| (norm|raw) table", "`norm_table`, `raw_table`", "`normTable`, `rawTable`"),
    (r"^cNORM .*consistency$", "`check_consistency`", "`checkConsistency`"),
    (r"^cNORM", "`cnorm`", "`cnorm`"),
    (r"\(scaling|CountryRecipe", "`compare_scalings`", "`multipleGroup`"),
    (r"\(DIF\)", "`dif`, `empirical_es`", "`DIF`, `empirical_ES`"),
    (r"\| (C2|M2\*)", "`m2`", "`M2`"),
    (r"\| (S_X2|item mean squares|item z)", "`itemfit`", "`itemfit`"),
    (r"\| person ", "`personfit`", "`personfit`"),
    (r"\| (LD|Q3)", "`residuals`", "`residuals`"),
    (r"\| (test statistics|item statistics|item-total)", "`itemstats`", "`itemstats`"),
    (r"reliability", "`empirical_rxx`, `marginal_rxx`", "the same"),
    (
        r"\| (information|probabilities|expected scores)",
        "`probtrace`, `iteminfo`, `expected_test` and their like",
        "`probtrace`, `iteminfo`, `expected.test`",
    ),
    (
        r"\| (loadings|factor correlations|rotated)|\(rotat|(min|max|geomin\w*)\)$",
        "`summary`",
        "`summary`",
    ),
    (
        r"\| plausible",
        "`fscores(plausible_draws=)`, in standard errors",
        "`fscores(plausible.draws = )`",
    ),
    (r"\| simulated", "`simulate`, in standard errors", "`simdata`"),
    (r"\| (sum table|EAPsum)", "`sum_score_table`", '`fscores(method = "EAPsum")`'),
    (r"\| from_coef", "`from_coef`", "`mirt(pars = )`"),
    (r"\| (EAP|MAP|ML|WLE) ", "`fscores`", "`fscores`"),
    (r"\| (intervals|Wald)", "`confint`, `wald`", "`coef`, `wald`"),
    (r"\| [^|]*errors[^|]*$", "`vcov`", "`vcov`"),
    (r"FactorRecipe|^2 factors", "`mirt` with several factors, `bfactor`", "`mirt`, `bfactor`"),
    (r"", "`mirt`, `multiple_group`", "`mirt`, `multipleGroup`"),
]
SETTINGS = {1: "Same parameters", 2: "Both converged", 3: "Both on defaults"}
SCORES = ("EAP", "MAP", "ML", "WLE")


def markdown(table):
    rows = [table.columns, ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)


def function_of(text):
    return next(pair for pattern, *pair in FUNCTIONS if re.search(pattern, text))


def labelled(table):
    """A port's check counts as the layer that it is like."""
    texts = table["family"] + " | " + table["case"] + " | " + table["quantity"]
    pairs = pd.DataFrame(map(function_of, texts), table.index, ["pyirt", "R"])
    is_given = table["family"].isin([*SCORES, "conventional"])
    is_default = table["family"].isin(["cnorm", "betabinomial"])
    like = pd.Series(2, table.index).mask(is_given, 1).mask(is_default, 3)
    return table.join(pairs).assign(layer=table["layer"].mask(table["layer"] == 0, like))


def functions(table, numbers):
    rows = []
    for (ours, theirs), own in table.groupby(["pyirt", "R"]):
        agreeing = own[own["verdict"] == "agree"].groupby("layer")["difference"].max()
        known = own["note"][own["verdict"] == "known difference"].str.split("; (?=mirt|cNORM)")
        cited = sorted({numbers[note] for note in known.explode()})
        largest = [
            f"{agreeing[n]:.0e}".replace("0e+00", "0") if n in agreeing else "" for n in SETTINGS
        ]
        cases = len(own.drop_duplicates(["reference", "case"]))
        rows.append([ours, theirs, f"{cases:,}", *largest, ", ".join(map(str, cited))])
    return pd.DataFrame(rows, columns=["pyirt", "R", "Cases", *SETTINGS.values(), "Known"])


def page_of(reports):
    whole = Report.joined(reports.values())
    table = labelled(
        whole.table.query("quantity != 'all' and not quantity.str.startswith('all (')")
    )
    known = table[table["verdict"] == "known difference"]
    known = known.assign(note=known["note"].str.split("; (?=mirt|cNORM)")).explode("note")
    seen = known.drop_duplicates(["reference", "case", "note"]).groupby("note").size()
    numbers = {note: number for number, note in enumerate(seen.index, 1)}
    counts = pd.DataFrame([report.counts for report in (*reports.values(), whole)]).map(
        "{:,}".format
    )
    counts.insert(0, "Part", [*reports, "**All**"])
    unanswered = whole.table.query("verdict == 'not comparable'").drop_duplicates(
        ["reference", "case", "note"]
    )
    reasons = "; ".join(
        f"{note.rstrip('.')} ({n})" for note, n in unanswered["note"].value_counts().items()
    )
    cases = f"{sum(whole.counts.values()):,} cases with {len(whole.rows):,} comparisons"
    listed = "\n".join(f"{numbers[note]}. {note} ({n:,})." for note, n in seen.items())
    return f"""# Agreement with R

One deep run of {pyirt.BACKEND} against live R: {cases}.
`python benchmarks/agreement.py FOLDER` repeats it, which takes hours, and writes this page.

{markdown(counts.rename(columns=str.capitalize))}

Parts named for a package are [random studies](validation.md#random-studies), each with up to dozens of
comparisons, of which the worst counts. "Ports" are the cases of [`check_port`](ports.md), with pyirt as the
port, every kind of data and the tight profile. R takes 10 s or more for a full study of mirt, so those are
the fewest, and longer runs may find more.

Not comparable: {reasons or "none"}.

## By function

The largest absolute difference among the comparisons that agree, in each [layer](validation.md#layers).
It is in the quantity's own units, and a large statistic is held to a relative tolerance. Larger differences
fall under the known ones, by their numbers below.

{markdown(functions(table, numbers))}

`fit_norms`, `link`, `mantel_haenszel`, `impute` and `pool` have no counterpart in these packages. `anova`,
`anchor`, `anchortest` and `key2binary` are compared with R in the tests only.

## Known differences

Each was granted on [evidence from the case](validation.md#verdicts). The number of cases is in brackets.

{listed}
"""
