"""Where R and pyirt are known to differ.

A check may cite one only on the evidence named here, and `tests/validator/test_known.py` shows
with an independent reference which side is right.
"""

from enum import Enum


class Known(Enum):
    MIRT_STOPS_EARLY = (
        "mirt 1.41 to 1.46.1",
        "its default rule stops EM far from the optimum when progress is slow",
        "pyirt's estimates are those of mirt run to convergence",
    )
    MIRT_GRID = (
        "mirt 1.41 to 1.46.1",
        "its 61 fixed nodes on [-6, 6] are too coarse or narrow for these data",
        "pyirt's estimates are those of mirt on a finer, wider grid",
    )
    MIRT_VARIANCE_WEIGHTS = (
        "mirt 1.41",
        "it weights persons by their number of answers when it updates the variance",
        "mirt's variance is that weighted mean, and with pyirt's variance fixed the two agree",
    )
    PSYCHOTOOLS_BIC = (
        "psychotools 0.7-4",
        "its BIC counts rows, not the persons that weighted rows stand for",
        "the two differ by exactly that term",
    )
    CNORM_TWO_AGES = (
        "cNORM 3.6.0",
        "it checks monotonicity at the youngest and oldest age only, without weights",
        "cNORM's own model gives a better norm to a worse raw score at some age",
    )
    CNORM_DESCEND = (
        "cNORM 3.6.0",
        "with descend, it looks for the norm on the wrong side, and may return the wrong limit",
        "cNORM's norms for the negated raw scores, without descend, are pyirt's",
    )
    CNORM_COLLINEAR = (
        "cNORM 3.6.0",
        "it keeps terms that the data cannot determine: too few groups, or ages far from zero",
        "given the lower degrees or the shifted ages that pyirt used, cNORM agrees",
    )

    def __init__(self, versions: str, cause: str, evidence: str) -> None:
        self.versions, self.cause, self.evidence = versions, cause, evidence

    def __str__(self) -> str:
        return f"{self.versions}: {self.cause}"
