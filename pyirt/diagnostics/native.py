"""The diagnostics of the native backend."""


class NativeDiagnostics:
    """The diagnostics of the native backend."""
