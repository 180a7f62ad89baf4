"""From a path, glob, zip, URL or frame to local files.

`Sources` does this for a run, and records what it has given out. A URL is fetched by the function
that `schemes` lists for it, a frame is written by `spill`, and `files` looks into the rest.

Downloading is in small parts. `mirror` says where a URL is read from, and `request` asks for it.
`transfer` brings a whole file and `ranges` a part of one. `contents` tells data from an error
page, and `cache` keeps it. `download` joins those, and `pieces` runs several at once.
"""
