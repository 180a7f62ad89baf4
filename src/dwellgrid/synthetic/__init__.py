"""A made-up region whose every resident is known, for the demo.

Its numbers are invented, to give a plausible region, and none is measured from a real place. All
its chance comes from one generator with a fixed seed. So a change in the order of the draws changes
the whole region, and every figure that the manual quotes from it.
"""
