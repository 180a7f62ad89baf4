"""Say how a source's rasters mark no data, so that none of their true values is taken for that."""

from collections.abc import Iterable

from dwellgrid.read.datasets import open_dataset


def nodata_key(paths: Iterable[str], code: int) -> int | str:
    """Give a layer's `nodata`. Trusting the files also spares a search of them for other codes.

    Parameters
    ----------
    paths : iterable of str
        The rasters, as GDAL names them.
    code : int
        What the source's makers use for no data.

    Returns
    -------
    int or str
        "declared" if every file declares that code, as the published ones do, and else the code.
    """
    for path in paths:
        with open_dataset(path) as raster:
            if raster.nodata != code:
                return code
    return "declared"
