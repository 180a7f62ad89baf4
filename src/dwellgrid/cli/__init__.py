"""The command line: one file a command, each importing its job only when it runs."""

import importlib
import io
import sys
from typing import Any

import click

from dwellgrid.errors import AuditError, DwellgridError

COMMANDS = ("demo", "init", "check", "layers", "map", "compare", "grow", "totals", "score")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"dwellgrid.cli.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(
            sys.stdout, io.TextIOWrapper
        ):  # A zone's name must not crash a run on a narrow terminal encoding.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except DwellgridError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(1 if isinstance(error, AuditError) else 2)
        except OSError as error:
            if error.filename is None:  # Such as a closed pipe, which click deals with.
                raise
            click.echo(
                f"Error: Cannot use {error.filename}: {error.strerror}. Check the path.", err=True
            )
            ctx.exit(2)
        except MemoryError:
            click.echo(
                "Error: There is not enough memory. Use fewer --workers, or a larger `resolution`.",
                err=True,
            )
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dwellgrid")
def main() -> None:
    """Population grids for any year, from census counts, 3D buildings and other map layers.

    Try `dwellgrid demo`, or start from your own files with `dwellgrid init`.
    """
