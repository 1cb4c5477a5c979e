"""mirt's diagnostics."""


class RDiagnostics:
    """mirt's diagnostics."""
