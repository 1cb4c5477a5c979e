"""Item response models and test norms, with the results of R's mirt, psychotools and cNORM.

The public names are listed in `__init__.pyi`. They load on first use.
"""

import lazy_loader

__version__ = "0.1.0"
BACKEND = f"pyirt {__version__}"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
