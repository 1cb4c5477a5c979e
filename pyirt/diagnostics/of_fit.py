"""How well a model fits its data."""


class FitDiagnostics:
    """How well a model fits its data."""
