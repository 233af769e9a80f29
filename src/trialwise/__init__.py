"""Turn test trials of autonomous systems into evidence. The public names are in the stub."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.0"
