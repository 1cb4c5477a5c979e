"""Item families: probabilities and their derivatives, nothing else."""

from pyirt.items.cumulative import Graded, GradedRatingScale
from pyirt.items.family import ItemType
from pyirt.items.logistic import Asymptotic, Logistic
from pyirt.items.multinomial import Nominal, PartialCredit, PartialCreditSteps

ITEM_TYPES = {
    "Rasch": ItemType(Logistic, PartialCredit, {"a1": 1.0}),
    "2PL": ItemType(Logistic, None),
    "3PL": ItemType(Asymptotic, None, {"u": 1.0}),
    "4PL": ItemType(Asymptotic, None),
    "graded": ItemType(Graded, Graded),
    "gpcm": ItemType(PartialCredit, PartialCredit),
    "gpcmIRT": ItemType(PartialCreditSteps, PartialCreditSteps, {"c": 0.0}),
    "nominal": ItemType(Nominal, Nominal),
    "rsm": ItemType(PartialCreditSteps, PartialCreditSteps, {"a1": 1.0}, is_rating_scale=True),
    "grsm": ItemType(GradedRatingScale, GradedRatingScale, is_rating_scale=True),
}
