"""From a path, glob, zip, URL or frame to local files.

`Sources` does this for a run, and records what it has given out. A URL is fetched by the function
that `schemes` lists for it, a frame is written by `spill`, and `files` looks into the rest.
"""
