"""Generate the reference pages from the code: a page's `{{name}}` becomes what that function writes."""

import inspect

import click

import dwellgrid
from dwellgrid.cli import COMMANDS, main
from dwellgrid.recipe import growth, layers, schema

SECTIONS = {
    "Top level": schema.Recipe,
    "`[grid]`": schema.GridSection,
    "`[[census]]`, `[[totals]]`, `[[validation]]`": schema.CountsBlock,
    "`[model]`": schema.ModelSection,
    "`[series]`": schema.SeriesSection,
    "`[compare]`": schema.CompareSection,
    "`[growth]`": growth.GrowthSection,
    "`[growth.regions]`": growth.Regions,
    "`[growth.demand]`": growth.EstimatedDemand,
}


def section(title, model, level):
    rows = []
    for name, field in model.model_fields.items():
        if field.description:
            plain = isinstance(field.default, bool | int | float | str)
            shown = (
                f'"{field.default}"'
                if isinstance(field.default, str)
                else str(field.default).lower()
            )
            default = "required" if field.is_required() else f"`{shown}`" if plain else ""
            choices = ", ".join(f"`{arg}`" for arg in _choices(field.annotation))
            meaning = " ".join(field.description.split()) + (
                f" Choices: {choices}." if choices.count(",") else ""
            )
            rows.append(f"| `{name}` | {default} | {meaning} |")
    table = "\n".join(["| key | default | meaning |", "|---|---|---|", *rows])
    return f"{'#' * level} {title}\n\n{inspect.getdoc(model)}\n\n{table}\n"


def _choices(annotation):
    for arg in getattr(annotation, "__args__", ()):
        yield from [arg] if isinstance(arg, str) else _choices(arg)


def recipe():
    tables = [section(title, model, 2) for title, model in SECTIONS.items()]
    return "\n".join(
        [
            *tables,
            "## `[layers]`\n",
            *(section(f"`{spec.family}`", spec, 3) for spec in layers.SPECS),
        ]
    )


def commands():
    def helps(name, command):
        yield f"## `{name}`\n\n```text\n{command.get_help(click.Context(command, info_name=name))}\n```\n"
        for part, subcommand in getattr(command, "commands", {}).items():
            yield from helps(f"{name} {part}", subcommand)

    return "\n".join(
        text
        for name in COMMANDS
        for text in helps(f"dwellgrid {name}", main.get_command(None, name))
    )


def api():
    def entry(name):
        if inspect.isclass(getattr(dwellgrid, name)):
            return f".. autoclass:: dwellgrid.{name}\n   :members:\n   :inherited-members: BaseException\n"
        return f".. autofunction:: dwellgrid.{name}\n"

    entries = "\n".join(
        entry(name)
        for name in sorted(dwellgrid.__all__, key=lambda name: (name[0].isupper(), name))
    )
    return f"```{{eval-rst}}\n{entries}```\n"


def _fill(app, page, source):
    for write in (recipe, commands, api):
        if (mark := f"{{{{{write.__name__}}}}}") in source[0]:
            source[0] = source[0].replace(mark, write())


def setup(app):
    app.connect("source-read", _fill)
