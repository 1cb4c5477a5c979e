"""The `rotate` argument."""

from pyirt.errors import ModelError, check_option
from pyirt.mml.table import ParameterTable

ROTATIONS = ("oblimin", "varimax", "promax", "geominQ", "geominT", "none")
_ALIASES = {"geomin": "geominQ", "quartimin": "oblimin"}


def chosen_rotation(table: ParameterTable, rotate: str | None) -> str:
    """As in mirt, exploratory factors are rotated by oblimin unless told otherwise."""
    if rotate is None:
        return "oblimin" if table.is_exploratory else "none"
    check_option("rotate", rotate, (*ROTATIONS, *_ALIASES))
    if rotate != "none" and not table.is_exploratory:
        raise ModelError("Only an exploratory model, such as mirt(data, 2), can be rotated.")
    return _ALIASES.get(rotate, rotate)
