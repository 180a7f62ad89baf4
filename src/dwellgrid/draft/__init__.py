"""The guesses of `init`: from a newcomer's files to the lines of a first recipe.

Start at `recipe`, which asks `census`, `layers` and `resolution` for a section each.
"""
