"""The one rule that divides a finished map's people among polygons, and the sums that rest on it.

These terms are used throughout:

- A map's *homes* are the zones that it was made from.
- A *part* is the ground that one home has of one cell. With no homes, it is the whole cell.
- A *piece* is the ground that a polygon being summed has of a part.
- A *gap* is ground of a part that those polygons leave bare.
- A *code* stands for one class or band that splits the sums: of another raster, or of distance.
- A *subcell* is one of the equal squares that a cell is divided into, to see which side of it lies
  under which code.

Start at `survey`, which every sum goes through. `division` holds the rule itself, and `opening`
reads a map with its homes. Two packages rest on those:

- `bands` splits and weighs the sums, by another raster or by distance.
- `totals` holds what only that command needs: its options, its tables and its notes.
"""
