"""The public layers of a first recipe."""

from collections.abc import Mapping, Sequence

from dwellgrid.draft.line import Line

# A village is about this many cells wide on the usual grids.
_NEARBY_CELLS = 5
_VOLUME = "ghsl/volume"
_SURFACE = "ghsl/surface"


class _SourceLine(Line):
    """The line of a layer that is taken from a public source."""

    @property
    def summary(self) -> str:
        """The layer, its source and its review on one line."""
        state = "" if self.grounded else " (not used)"
        return f"{self.key} = {self.value['source']}{state}: {self.review}"


def public_layer_lines(
    own: Sequence[Line],
    sizes: Mapping[str, str],
    lacking: Mapping[str, str],
    epochs: Mapping[str, int],
) -> tuple[list[Line], list[Line]]:
    """Choose layers that cover the world and are quick to fetch, and offer the slow ones.

    Parameters
    ----------
    own : sequence of Line
        The layers of the user's own files, whose names are taken.
    sizes : mapping of str to str
        For some sources, how much there is to download, in words.
    lacking : mapping of str to str
        For some sources, a sentence that says why they are not to be used here. Their lines are
        commented out, with those of the layers that are made from them.
    epochs : mapping of str to int
        For some sources, the epoch to take in place of those around the map's years.

    Returns
    -------
    layers : list of Line
        The lines to add under ``[layers]``.
    model : list of Line
        Those under ``[model]``. With layers of the user's own there are none, so that the counts
        choose the prior.
    """
    prefix = "public_" if own else ""
    if _VOLUME in lacking and _SURFACE in lacking:
        # A map needs one of them, so the volume stays and `check` names the fault.
        lacking = {source: words for source, words in lacking.items() if source != _VOLUME}

    def fetched(name: str, source: str, reason: str) -> Line:
        advice = lacking.get(source) or (f"It takes {sizes[source]}." if source in sizes else "")
        keys: dict[str, object] = {"source": source}
        if source in epochs:
            keys["years"] = [epochs[source]]
            advice += f" It is of {epochs[source]}, as the server lacks the map's own epochs."
        return _SourceLine(
            prefix + name, keys, reason, advice.strip(), grounded=source not in lacking
        )

    def offered(name: str, reason: str, **keys: object) -> Line:
        return _SourceLine(prefix + name, keys, f"optional, as {reason}", grounded=False)

    volume = fetched("volume", _VOLUME, "built volume, which people follow most closely")
    other_uses = fetched(
        "nonresidential", "ghsl/nonresidential_volume", "factories and the like, where nobody lives"
    )
    difference = {"formula": f"max({volume.key} - {other_uses.key}, 0)", "kind": "amount"}
    homes = Line(f"{prefix}homes", difference, grounded=volume.grounded and other_uses.grounded)
    surface = fetched("surface", _SURFACE, "built surface, which tells low buildings from tall")
    prior = next(line for line in (homes, volume, surface) if line.grounded)
    elevation = fetched("elevation", "copernicus/dem", "few people live high up or on steep land")
    layers = [
        volume,
        other_uses,
        homes,
        Line(f"{prefix}nearby", {"focal": prior.key, "window": _NEARBY_CELLS}),
        surface,
        elevation,
        Line(f"{prefix}slope", {"slope": elevation.key}, grounded=elevation.grounded),
        offered("lights", "its server is slow", source="worldpop/lights"),
        offered("land_cover", "its 10 m pixels are slow over a country", source="esa/worldcover"),
        offered("to_road", "roads are a large download", source="overture/roads"),
        offered("buildings", "outlines are a larger download still", source="overture/buildings"),
    ]
    return layers, [] if own else [Line("prior", prior.key)]
