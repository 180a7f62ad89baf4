"""Step 5: give every row its own labels, where they were packed or written once for several."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dwellgrid.read.layout.cells import Merge
from dwellgrid.read.layout.kinds import packed_names
from dwellgrid.read.table import Table
from dwellgrid.read.terms import is_time_name, year_of

SECTION = "section"
"""The name of the column that is made of the headings between a table's rows."""


def with_own_labels(table: Table, stub: int, merges: Sequence[Merge], id_name: str) -> Table:
    """Fill in and unpack the labels of a table's rows. No figure is ever repeated.

    Parameters
    ----------
    table : Table
        The rows as the file has them, numbered from 1.
    stub : int
        The position of the first column after the labels.
    merges : sequence of Merge
        The merged cells, if the format tells them.
    id_name : str
        The column of ids, which holds labels even if they are numbers.

    Returns
    -------
    Table
        The same data, with a column for each key and no label left to the row above.
    """
    columns = table.columns
    while stub < len(columns) - 1 and is_time_name(columns[stub]):
        stub += 1
    named = {table.find(name) for name in (id_name, "scenario", "year")}
    labels = [at for at, name in enumerate(columns) if at < stub or name in named]
    table = _fill_merged(table, labels, merges)
    table = _fill_scenarios(table)
    table = _sections_as_column(table, stub)
    table = _without_namesakes(table)
    table = _fill_outline(table, stub)
    return _unpack_keys(table)


def _fill_merged(table: Table, labels: list[int], merges: Sequence[Merge]) -> Table:
    """Repeat the labels in cells that are merged down a column."""
    frame = table.frame.copy(deep=False)
    for column in labels:
        down = [merge for merge in merges if merge.left == column and merge.bottom > merge.top]
        if not down:
            continue
        cells = frame.iloc[:, column].to_numpy(object, copy=True)
        for merge in down:
            first, stop = np.searchsorted(table.rows, [merge.top + 1, merge.bottom + 2])
            if first < stop:
                cells[first:stop] = cells[first]
        frame.isetitem(column, pd.Series(cells, frame.index, object))
    return replace(table, frame=frame)


def _fill_scenarios(table: Table) -> Table:
    """Carry a scenario down over blank cells, unless their rows go back in time, to the past."""
    column = table.find("scenario")
    if column is None or table.columns.count(column) > 1:
        return table
    cells = table.cells(column)
    if not cells.isna().any():
        return table
    if table.find("year"):
        reach = pd.Series([year_of(text or "") for text in table.text("year")], cells.index, float)
    else:
        # With a column for each year, the last cell that is filled shows how far a row reaches.
        is_filled = table.frame.notna().to_numpy()
        reach = pd.Series(-is_filled[:, ::-1].argmax(axis=1), cells.index)
    run = cells.notna().cumsum()
    named_reach = reach.groupby(run).transform("first")
    blank_reach = reach.where(cells.isna()).groupby(run).transform("max")
    filled = cells.ffill().where(blank_reach >= named_reach, cells)
    return replace(table, frame=table.frame.assign(**{column: filled}))


def _sections_as_column(table: Table, stub: int) -> Table:
    """Make a column of headings such as "Men" and "Women" that each stand over the same labels."""
    frame = table.frame
    if len(frame) < 2 or frame.iloc[0].count() != 1 or table.find(SECTION):
        return table
    column = int(frame.iloc[0].notna().argmax())
    is_heading = frame.count(axis="columns").eq(1) & frame.iloc[:, column].notna()
    data = frame[~is_heading]
    sections = frame.iloc[:, column].where(is_heading).ffill()[~is_heading]
    labels = data.iloc[:, :stub].set_axis(range(stub), axis="columns")
    repeat_across = labels.duplicated(keep=False).mean() > 1 / 2
    repeat_within = labels.assign(section=sections).duplicated().any()
    if not repeat_across or repeat_within:
        return table
    return replace(table, frame=data.assign(**{SECTION: sections}))


def _without_namesakes(table: Table) -> Table:
    """Drop a heading between the rows, such as a province's name, that a row of data shares."""
    frame = table.frame
    if len(frame.columns) < 2 or not frame.iloc[:, 1].isna().any():
        return table
    first = frame.iloc[:, 0]
    is_heading = frame.iloc[:, 1:].isna().all(axis="columns")
    return table.take(~(is_heading & first.isin(first[~is_heading].dropna())).to_numpy())


def _fill_outline(table: Table, stub: int) -> Table:
    """Repeat the leading labels that are written only where they change, as in a pivot table.

    Such a column is blank in at least half of the rows, all of which have the stub's last label.
    A code that only a few totals lack is not of that kind, nor is a mark that some rows have.
    """
    frame = table.frame.copy(deep=False)
    if not 1 < stub <= len(frame.columns) or frame.iloc[:, stub - 1].isna().any():
        return table
    for column in range(stub - 1):
        cells = frame.iloc[:, column]
        is_blank = cells.isna()
        written = cells.dropna()
        is_mark = len(written) > 1 and written.nunique() == 1
        if len(cells) and is_blank.mean() >= 1 / 2 and not is_blank.iloc[0] and not is_mark:
            frame.isetitem(column, cells.ffill())
        elif cells.nunique() > 1:
            break
    return replace(table, frame=frame)


def _unpack_keys(table: Table) -> Table:
    """Give a column to each of the keys that are packed, with commas, into the first."""
    names = packed_names(table.columns[0])
    if len(names) == 1:
        return table
    packed = table.frame.iloc[:, 0].astype("str")
    keys = packed.str.split(",", n=len(names) - 1, expand=True).reindex(columns=range(len(names)))
    frame = pd.concat([keys.set_axis(names, axis="columns"), table.frame.iloc[:, 1:]], axis=1)
    return replace(table, frame=frame)
