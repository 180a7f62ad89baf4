"""MECA-3D, the only part of dwellgrid that needs torch."""
