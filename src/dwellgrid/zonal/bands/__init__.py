"""Split and weigh a map's sums by where its people live: by another raster, or by distance.

Start at `exposure`. `weights` says what a weigher is, and `banding`, `nearness` and `averaging`
each hold one. `banded` sums the people under any of them.
"""
