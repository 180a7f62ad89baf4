"""The recipes of `features`, and the parts that vary them. `{folder}` stands for their inputs."""

from benchmarks.feature_inputs import GROUPS

REGION = """
{top}
[grid]
like = "{folder}/volume_2020.tif"

[[census]]
zones = "{folder}/zones.gpkg"
id = "code"
table = "{folder}/census.csv"
count = "people"
{census}

[layers]
volume = {{ raster = "{folder}/volume_{{year}}.tif", years = [2000, 2010, 2020], kind = "amount" }}
elevation = {{ raster = "{folder}/elevation.tif", kind = "level" }}
nearby = {{ focal = "volume", window = 5 }}
urban = {{ formula = "volume >= 4000", covariate = false }}
"""
ONE_CENSUS = "year = 2020\n"
GROUP_COLUMNS = f"groups = {GROUPS}"
NETCDF = """
[layers.heat]
raster = "{folder}/climate.nc"
band = "heat_7"
kind = "level"
crs = "EPSG:32633"
"""
INTERVALS = "[model]\nintervals = true"
VALIDATION = """
[[validation]]
year = 2020
zones = "{folder}/fine.gpkg"
id = "code"
count = "population"
by = "quarter"
"""
# Two of these have a census, one lies between them, and two are backcasts.
YEARS = "years = { from = 2000, to = 2020, step = 5 }"
PAST = """
[[totals]]
table = "{folder}/economy.csv"
table_where = "scenario == 'steady'"
count = "population"
anchor = true
"""
GROWTH = """
[[totals]]
table = "{folder}/futures.csv"
count = "population"

[growth]
start = 2020
urban = "urban"
volume = "volume"
drivers = ["elevation"]
"""
LAST_YEAR = "years = [2040]"
KEPT_RUNS = 'demand = "{folder}/futures.csv"\nkeep_runs = 3\n'
ESTIMATED_DEMAND = 'demand = {{ history = "volume_m3", table = "{folder}/economy.csv" }}\n'
LONG_TABLE = """
[grid]
resolution = 1000

[[census]]
zones = "{folder}/zones.gpkg"
id = "code"
table = "{folder}/long.csv"
count = "people"
sex = "sex"
age = "age"
groups.women = {{ sex = "female" }}
groups.old = {{ age = "65+" }}
groups.boys = {{ sex = "male", age = "0-14" }}

[model]
method = "area"
"""
PUBLIC = """
[grid]
resolution = 100

[[census]]
source = "hdx"
country = "CMR"
level = 1

[layers]
volume = { source = "ghsl/volume" }
surface = { source = "ghsl/surface" }
built = { source = "esa/worldcover", classes = [50] }
elevation = { source = "copernicus/dem" }
houses = { source = "overture/buildings" }
"""
