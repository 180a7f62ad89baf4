"""Find the table in a file that was made for people.

`read/tables.py` takes a file through these steps, each of which has a file here:

1. `cells`: from delimited text or a workbook to rows of cells.
2. `start`: where the data start, under any titles and headings.
3. `header`: each column's whole name, from a header of one row or several.
4. `body`: the rows of data, without comments, repeated headers, notes and legends.
5. `labels`: labels that were packed into one cell, or written once for several rows.

`kinds` tells figures from words for them all. The *stub* of a table is its leading columns of
labels, such as codes and names, which say what each row is about.
"""
