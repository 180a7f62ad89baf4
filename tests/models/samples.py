"""Synthetic samples, gathered from arrays with no files."""

import geopandas as gpd
import numpy as np
from pyproj import CRS

from dwellgrid.grid import Grid
from dwellgrid.layers.field import Field
from dwellgrid.models.covariates import Covariates
from dwellgrid.models.gather import gather
from dwellgrid.models.sample import Column
from dwellgrid.summary.models import ModelRecord
from dwellgrid.tiles import Engine
from dwellgrid.zones.zoning import Zoning
from tests import made


class Census:
    def __init__(self, zoning, count):
        self.zoning, self.count = zoning, np.asarray(count, float)


def covariates_of(amounts, levels, mask=None):
    layers = amounts | levels
    shape = next(iter(layers.values())).shape
    grid = Grid(CRS(made.CRS).to_wkt(), made.LEFT, made.TOP, 100.0, 100.0, *shape)

    def field(name, values):
        return Field(name, grid, "level", lambda tile: values[tile.within(grid.whole)])

    columns = tuple(Column(name, name, name in amounts) for name in layers)
    fields = tuple(field(name, values) for name, values in layers.items())
    return Covariates(grid, columns, fields, None if mask is None else field("mask", mask))


def gathered(covariates, shapes, count, tile_size=512, seed=0):
    zoning = Zoning.of(gpd.GeoSeries(shapes, crs=made.CRS), covariates.grid)
    return gather(Engine(1, tile_size), covariates, Census(zoning, count), seed)


def in_squares(people, side, amounts, levels=None, mask=None):
    """The sample of a census of side x side square zones, and all the grid's cells."""
    covariates, cells = covariates_of(amounts, levels or {}, mask), len(people) // side
    sample = gathered(covariates, made.squares(side, cells), made.square_sums(people, cells))
    return sample, covariates.cells(covariates.grid.whole, np.arange(people.size))


def described(model):
    """A model's record, as if for a census of no zones."""
    return ModelRecord(year=2020, zones=0, covariates=[], **model.describe())


def misplaced_cells(weights, people, side):
    """The relative MAE, cell by cell, of spreading each square zone's people by the weights."""
    cells, weights = len(people) // side, weights.reshape(people.shape).astype(float)
    rates = made.square_sums(people, cells) / made.square_sums(weights, cells)
    return (
        np.abs(weights * np.kron(rates.reshape(side, side), np.ones((cells, cells))) - people).sum()
        / people.sum()
    )
