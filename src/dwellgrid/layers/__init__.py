"""Layers: what is known of the land, as values on the grid at any date.

A `LayerGraph` holds the recipe's definitions, and a `Stack` resolves a name and a date to a
`Field`, which gives its values a tile at a time. Each kind of layer is a `Family` in a file of its
own, listed in `families`. Its builder sees the stack only as a `BuildContext`.
"""
