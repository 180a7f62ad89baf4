"""Pick the figures out of well-known text (WKT), with no object for each geometry."""

import numpy as np

from dwellgrid.compiling import kernel

_OPENING = ord("(")
_CLOSING = ord(")")
_COMMA = ord(",")
_SPACE = ord(" ")


@kernel
def pick_figures(
    text: np.ndarray,
    offsets: np.ndarray,
    characters: np.ndarray,
    figure_starts: np.ndarray,
    openings: np.ndarray,
    cell_starts: np.ndarray,
) -> None:
    """Copy the figures of a column of texts end to end, and note the brackets before each.

    A figure is whatever stands between brackets, commas and spaces, after a cell's first bracket.

    Parameters
    ----------
    text : numpy.ndarray of uint8
        The characters of all the cells.
    offsets : numpy.ndarray of int64
        Where each cell starts, and where the last one ends.
    characters : numpy.ndarray of uint8
        Filled with the figures. It needs as much room as the cells take.
    figure_starts : numpy.ndarray of int64
        Filled with each figure's start in `characters`, and then the last one's end. It needs room
        for one in every two characters, and one more.
    openings : numpy.ndarray of int8
        Filled with the brackets that open between each figure and the one before. It needs as much.
    cell_starts : numpy.ndarray of int64
        Filled with each cell's first figure, and then the number of figures.
    """
    figures = 0
    copied = 0
    for cell in range(len(offsets) - 1):
        cell_starts[cell] = figures
        opened = 0
        is_past_name = False
        is_in_figure = False
        for at in range(np.uint64(offsets[cell]), np.uint64(offsets[cell + 1])):
            character = text[at]
            if character == _OPENING:
                opened += 1
                is_past_name = True
                is_in_figure = False
            elif character in (_SPACE, _COMMA, _CLOSING):
                is_in_figure = False
            elif is_past_name:
                if not is_in_figure:
                    figure_starts[figures] = copied
                    openings[figures] = opened
                    figures += 1
                    opened = 0
                    is_in_figure = True
                characters[np.uint64(copied)] = character
                copied += 1
    cell_starts[len(offsets) - 1] = figures
    figure_starts[figures] = copied
