"""The checks that come before the long work.

`check` runs them all, and the other commands run those that they need.
"""
