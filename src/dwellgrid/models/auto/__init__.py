"""The default model: it learns at cell level from zone sums, as far as held-out zones bear it out.

The *prior* is the one layer that people most likely follow. The *start* (`start.py`) is a sum of
layers that is fitted to the counts, and *trees* (`learn.py`) correct it. *Candidates* (`weigh.py`)
mix those three in fixed ways, and the model is a *blend* of them (`blend.py`), weighed on held-out
zones (`model.py`).

A constant that is called empirical here was chosen on Tokyo, Cambridge (Massachusetts), China,
regroupings of their zones and a synthetic rural region: see docs/methods/auto.md. Boosting
amplifies last bits, so even a change in the order of a sum changes the map.
"""
