"""The diagnostics that a backend computes."""

from typing import Protocol


class Diagnostics(Protocol):
    """The diagnostics that a backend computes."""
