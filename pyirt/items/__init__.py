"""Item families: probabilities and their derivatives, nothing else."""

from pyirt.items.family import ItemType
from pyirt.items.logistic import Logistic

ITEM_TYPES = {
    "Rasch": ItemType(Logistic, unit_slope=True),
    "2PL": ItemType(Logistic),
}
