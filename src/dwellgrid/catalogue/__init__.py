"""The public sources that a recipe can name: one file each, and one line in `registry`.

A source turns an `Order` into a `Plan`, which lists the pieces to fetch. `dwellgrid.sources`
fetches those, and the plan then says what a user would have written for the files.
"""
