"""`load`, for every kind of saved model."""

import os
from importlib import import_module
from typing import Any

from pyirt.data import documents

_KINDS = {"item response model": "pyirt.models.saving", "norms": "pyirt.norming.saving"}


def _model(document: documents.Document) -> Any:
    return import_module(_KINDS[document["kind"]]).from_document(document)


def load(path: str | os.PathLike[str]) -> Any:
    """An item response model or norms, from the file that their `save` wrote.

    The file holds no responses, so pass those to be scored as `data=`.
    """
    return documents.read(path, dict.fromkeys(_KINDS, _model))
