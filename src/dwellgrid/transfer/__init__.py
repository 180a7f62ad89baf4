"""Move people onto other shapes: from one set of zones to another, and from a map to buildings.

For `interpolate`, these terms are used:

- A *source* is a zone that has figures, and a *target* is a zone that is to get them.
- A *pair* is a source and a target that share ground.
- The *crosswalk* gives each pair its share of its source.

Read `overlay`, `crosswalk`, `weighted` and `figures` in that order.

For `assign`:

- A building's *size* is what its people follow, such as its volume.
- A *plot* is the ground that one zone has of one cell. It is *built* if a home stands on it.

Read `sizes`, `middles`, `stock`, `plots`, `settle`, `whole` and `rows` in that order.
"""
