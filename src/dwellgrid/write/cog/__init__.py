"""The making of a Cloud-Optimised GeoTIFF from tiles.

GDAL's own driver copies a finished raster, mostly on one core, and takes about four times as long.
So GDAL gives only the tags here. `draft` holds the cells, `overviews` shrinks them, and `layout`
puts all of these in a file as that driver would.
"""
