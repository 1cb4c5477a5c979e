"""Checks that each item's codes rise with the index. Shared slopes would hide one that does not."""

import numpy as np
import pandas as pd

from pyirt.errors import DataError, listing
from pyirt.numerics.arrays import Ints

_BEYOND_CHANCE = 4.0  # standard errors
_REMEDY = "If the codes are right, pass check_codes=False, or --keep-codes on the command line."


def require_rising_codes(items: pd.DataFrame, group_of: Ints) -> None:
    centred = items - items.groupby(group_of).transform("mean")
    values = np.nan_to_num(centred.to_numpy() / centred.std().replace(0, 1).to_numpy())
    products = values.T @ values
    loadings = np.linalg.eigh(products)[1][:, -1]
    loadings *= np.sign(np.sign(loadings).sum() or loadings[0]) or 1
    rests = (values @ loadings)[:, None] - values * loadings
    agreement = (values * rests).sum(axis=0) / np.sqrt((values**2 * rests**2).sum(axis=0) + 1e-300)
    if (is_reversed := (loadings < 0) & (agreement < -_BEYOND_CHANCE)).any():
        raise DataError(
            f"Higher codes of {listing(items.columns[is_reversed])} go with lower ones of "
            f"{listing(items.columns[~is_reversed])}. Reverse those whose highest code means the "
            f"least, on the command line with --reverse. {_REMEDY}"
        )
    for (name, codes), rest in zip(items.items(), rests.T, strict=True):
        by_code = pd.Series(rest).groupby(codes.to_numpy()).agg(["mean", "size"]).tail(2)
        error = rest.std() * np.sqrt((1 / by_code["size"]).sum())
        if by_code["mean"].iloc[0] - by_code["mean"].iloc[-1] > _BEYOND_CHANCE * error:
            raise DataError(
                f"Those with the top code of {name!r}, {by_code.index[-1]:g}, are lower on the "
                "other items than those with the next, as if it meant 'not applicable'. Declare "
                f"it missing. {_REMEDY}"
            )
