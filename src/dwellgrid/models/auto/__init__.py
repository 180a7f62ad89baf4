"""The default model: it learns at cell level from zone sums, as far as held-out zones bear it out.

A *guide* (`guides.py`) is a simple density that people may follow, such as one layer. The *start*
(`start.py`) is a sum of guides that is fitted to the counts, and *trees* (`learn.py`) correct it.
*Candidates* (`weigh.py`) differ in their number of trees, and the model is a *blend* of them
(`blend.py`), weighed on held-out zones (`model.py`). The *drift* (`drift.py`) carries what is left
over from zone to zone.

A constant that is called empirical here was chosen on the cases of docs/accuracy.md and on
variations of them, and `benchmarks/left_out.py` tests that choice on regions left out. Boosting
amplifies last bits, so even a change in the order of a sum changes the map.
"""
