"""Population grids for any year, from census counts, 3D buildings and other map layers."""

import lazy_loader

# The public names stand in __init__.pyi. Each is imported when first used, so that the command
# starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
