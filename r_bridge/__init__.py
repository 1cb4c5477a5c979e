"""pyirt's calls, computed by R's mirt, psychotools and cNORM in a worker process.

The public names are listed in `__init__.pyi`. R starts with the first call that needs it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
