"""What a model tells without data."""


class ModelDiagnostics:
    """What a model tells without data."""
