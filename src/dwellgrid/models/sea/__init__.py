"""Keep people off the sea, which a raster of levels or classes stores as nodata.

A model gives an unknown value a typical one, so the sea would look like average land. A cell is
therefore taken for sea if such a raster has no data there and no other layer shows a *sign* of
life, such as a building. Nodata is *open* if it reaches the outside of the zones. The rest is
*inland*, which is more often a town or a gap than a lake, and is water only if the counts bear that
out.

`find.py` makes the rule of `rule.py` for one census. Its thresholds are empirical, and
docs/layers.md states them for users.
"""
