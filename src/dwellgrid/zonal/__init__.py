"""The one rule that divides a finished map's people among polygons, and the sums that rest on it."""
