"""Where R and pyirt are known to differ.

A check may cite one only on the evidence that docs/validation.md lists. In `test_known.py`,
the tests show with an independent reference which side is right.
"""

from enum import Enum


class Known(Enum):
    MIRT_STOPS_EARLY = (
        "mirt 1.41 to 1.46.1",
        "its default rule stops EM far from the optimum when progress is slow",
    )
    MIRT_HISTOGRAM_WEIGHTS = (
        "mirt 1.41",
        "its empirical histogram weights persons by their number of answers, and so drifts",
    )
    MIRT_GRID = (
        "mirt 1.41 to 1.46.1",
        "its fixed nodes on [-6, 6] are too coarse or narrow for these data",
    )
    MIRT_VARIANCE_WEIGHTS = (
        "mirt 1.41",
        "it weights persons by their number of answers when it updates a latent mean or variance",
    )
    MIRT_SURVEY_ERRORS = (
        "mirt 1.41 to 1.46.1",
        "its standard errors take survey weights for frequencies",
    )
    MIRT_DIFFERENCES = (
        "mirt 1.41 to 1.46.1",
        "for gpcmIRT and rsm items it stops beside the optimum, however small its tolerance",
    )
    MIRT_SCORE_SEARCH = (
        "mirt 1.41 to 1.46.1",
        "its search for a MAP, ML or WLE score can end off the highest point",
    )
    MIRT_WLE = (
        "mirt 1.41 to 1.46.1",
        "its WLE maximises the likelihood times √I, which for these items is not Warm's equation",
    )
    MIRT_SUBTRACTS = (
        "mirt 1.41 to 1.46.1",
        "it finds small probabilities by subtraction, and loses digits on very unlikely answers",
    )
    MIRT_LOWER_PEAK = (
        "mirt 1.41 to 1.46.1",
        "from its start values, EM ends lower on a 3PL, 4PL or nominal likelihood",
    )
    MIRT_EXPLORATORY_SCORES = (
        "mirt 1.41 to 1.46.1",
        "it scores an exploratory model with probit slopes, too small by 1.702, in logistic curves",
    )
    MIRT_ROTATION = (
        "mirt 1.41 to 1.46.1",
        "its rotation stops before the criterion's minimum, or at a higher one",
    )
    MIRT_EXPBETA = (
        "mirt 1.41 to 1.46.1",
        "under an expbeta prior it misses the mode",
    )
    MIRT_OFF_THE_PEAK = (
        "mirt 1.41 to 1.46.1",
        "where its grid holds it off the peak, errors depend on how covariances are parameterised",
    )
    MIRT_PRIOR_ERRORS = (
        "mirt 1.41 to 1.46.1",
        "its standard errors have the wrong curvature of an lnorm or expbeta prior",
    )
    MIRT_REGRESSION_WEIGHTS = (
        "mirt 1.41 to 1.46.1",
        "its latent regression ignores survey weights",
    )
    MIRT_REGRESSION_INTERCEPT = (
        "mirt 1.41 to 1.46.1",
        "it updates a regression as if the intercept were free, which priors or a cut-off expose",
    )
    MIRT_REGRESSION_ERRORS = (
        "mirt 1.46.1",
        "its standard errors of a latent regression are too small",
    )
    MIRT_DELTA_METHOD = (
        "mirt 1.46.1",
        "its errors of some difficulties do not follow from its vcov: first steps, and under ties",
    )
    MIRT_M2_SLOPES = (
        "mirt 1.41 to 1.46.1",
        "its M2 has the wrong derivatives by the slopes of 3PL, 4PL, gpcm and nominal items",
    )
    MIRT_M2_RANK = (
        "mirt 1.41 to 1.46.1",
        "its M2 spends df on parameters of a nominal item that its moments cannot tell apart",
    )
    MIRT_M2_GROUPS = (
        "mirt 1.41 to 1.46.1",
        "its M2 allows for parameters that groups share as if the groups were of one size",
    )
    MIRT_NULL_MODEL = (
        "mirt 1.41 to 1.46.1",
        "the null model behind the TLI and CFI of M2* spends df on parameters that M2* cannot see",
    )
    MIRT_NULL_FITS = (
        "mirt 1.41 to 1.46.1",
        "it gives a TLI and CFI even if independence fits within its df, which turns their sign",
    )
    MIRT_CELLS = (
        "mirt 1.41 to 1.46.1",
        "once S_X2 has pooled a score that one person has, it pools the cells of the wrong rows",
    )
    MIRT_OUTFIT = (
        "mirt 1.41 to 1.46.1",
        "its z.outfit counts answers that are missing, and 1.41 has no infit for such items",
    )
    MIRT_RELIABILITY = (
        "mirt 1.41",
        "its marginal_rxx takes every variance for 1",
    )
    MIRT_INTEGRATES = (
        "mirt 1.41 to 1.46.1",
        "its marginal_rxx stops integrating at an error of 1e-4",
    )
    MIRT_LOADINGS = (
        "mirt 1.46.1",
        "its loadings of gpcm, nominal and partial credit items are stretched, and have no sign",
    )
    MIRT_TOTALS = (
        "mirt 1.46.1",
        "its item-total correlations count a missing answer as 0",
    )
    PSYCHOTOOLS_STOPS = (
        "psychotools 0.7-4",
        "its default stops after 100 iterations, short of the optimum",
    )
    PSYCHOTOOLS_CONTRIBUTIONS = (
        "psychotools 0.7-4",
        "its rating scale model has wrong score contributions for persons with missing answers",
    )
    PSYCHOTOOLS_BOOKLETS = (
        "psychotools 0.7-4",
        "on some booklet designs, pcmodel and rsmodel maximise a wrong log-likelihood",
    )
    PSYCHOTOOLS_BIC = (
        "psychotools 0.7-4",
        "its BIC counts rows, not the persons that weighted rows stand for",
    )
    CNORM_TWO_AGES = (
        "cNORM 3.6.0",
        "it checks monotonicity at the youngest and oldest age only, without weights",
    )
    CNORM_DESCEND = (
        "cNORM 3.6.0",
        "with descend, it looks for the norm on the wrong side, and may return the wrong limit",
    )
    CNORM_WRONG_BRANCH = (
        "cNORM 3.6.0",
        "where the polynomial turns back, it can take the wrong branch, or the turning point",
    )
    CNORM_COLLINEAR = (
        "cNORM 3.6.0",
        "it keeps terms that the data cannot determine: few or uneven groups, or very high ages",
    )
    CNORM_ONE_TERM = (
        "cNORM 3.6.0",
        "if no model reaches an adjusted R² of 0.99, it takes the one with a single term",
    )
    CNORM_FAR_TAIL = (
        "cNORM 3.6.0",
        "a score so far out that its percentile rounds to 0 or 100 gets the mean norm, or none",
    )
    CNORM_CLIPS = (
        "cNORM 3.6.0",
        "it silently clips extreme parameters, so its norms are not those of its coefficients",
    )
    CNORM_STOPS_SHORT = (
        "cNORM 3.6.0",
        "its search on numerical gradients stops below the likelihood that pyirt reaches",
    )
    MIXED_STOPS_SHORT = (
        "lme4 and WeMix",
        "their search without derivatives stops below the peak, mostly near a boundary",
    )

    def __init__(self, versions: str, cause: str) -> None:
        self.versions, self.cause = versions, cause

    def __str__(self) -> str:
        return f"{self.versions}: {self.cause}"
