"""The four scalings, by mirt."""

from typing import Any, Unpack

import r_bridge
from pyirt.survey.scalings import ScalingOptions, Scalings, scalings_by


def compare_scalings(
    data: Any, group: Any = None, survey_weights: Any = None, **options: Unpack[ScalingOptions]
) -> Scalings:
    """`pyirt.compare_scalings`, with every model fitted by mirt."""
    return scalings_by(r_bridge, data, group, survey_weights, **options)
