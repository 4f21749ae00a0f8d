"""The commands about GPU code and the ComputeCache."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from jetprov.cli import flags

_WORKLOAD = "Workload"
_Inventory = Annotated[str | None, Argument(help="The inventory, in YAML.", show_default=False)]
_Command = Annotated[list[str] | None, Argument(help="The workload, after --.", show_default=False)]
_Libraries = Annotated[
    list[str] | None,
    Option(
        "--library",
        help="Instead of a command: load this file or folder on the board.",
        rich_help_panel=_WORKLOAD,
    ),
]
_RunAs = Annotated[
    str | None,
    Option("--become-user", help="Its user. By default, the SSH login.", rich_help_panel=_WORKLOAD),
]
_Service = Annotated[
    str | None, Option(help="Take the user, environment and folder of this unit.", rich_help_panel=_WORKLOAD)
]
_Ready = Annotated[
    str | None,
    Option(help="Stop it once its output matches this regular expression.", rich_help_panel=_WORKLOAD),
]
_Timeout = Annotated[
    float, Option(min=0.1, max=86400, help="Seconds for one start.", rich_help_panel=_WORKLOAD)
]
_LibraryPath = Annotated[
    list[str] | None,
    Option(help="A folder for LD_LIBRARY_PATH, such as a CUDA upgrade's compat.", rich_help_panel=_WORKLOAD),
]
_Cuda = Annotated[str | None, Option(help="The driver's CUDA version, such as 11.4. It limits the PTX.")]

cache = typer.Typer(no_args_is_help=True, help="Capture and read ComputeCaches.")


def add_commands(app: typer.Typer) -> None:
    app.command()(inspect)
    app.command()(jit)
    app.add_typer(cache, name="cache")


@flags.taking(flags.BOARDS)
def inspect(
    context: typer.Context,
    files: Annotated[
        list[Path], Argument(help="Libraries, programs, static archives, folders, wheels, debs.")
    ],
    target: Annotated[str | None, Option(help="sm_87, a module such as 'AGX Orin', or an inventory.")] = None,
    cuda: _Cuda = None,
    library_path: _LibraryPath = None,
) -> None:
    """Say whether GPU code is native, compiles at start-up or cannot run, on a GPU or on every board.

    Example: jetprov inspect build/libdetector.so --target sm_87
    """
    from jetprov.cli.run import inspect

    raise typer.Exit(inspect.inspect(context.params))


@flags.taking(flags.BOARDS)
def jit(
    context: typer.Context,
    inventory: _Inventory = None,
    command: _Command = None,
    library: _Libraries = None,
    become_user: _RunAs = None,
    service: _Service = None,
    ready: _Ready = None,
    timeout: _Timeout = 1800,
    library_path: _LibraryPath = None,
) -> None:
    """Run a workload with a scratch cache, and name the libraries that compile at start-up.

    Example: jetprov jit inventory.yml -l cam-01 --ready PLAYING -- /opt/app/pipeline
    """
    from jetprov.cli.run import jit

    raise typer.Exit(jit.jit(context.params))


@cache.command()
@flags.taking(flags.BOARDS)
def capture(
    context: typer.Context,
    inventory: _Inventory = None,
    command: _Command = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", help="The folder of bundles. By default, caches/ beside the inventory."),
    ] = None,
    name: Annotated[
        str, Option(help="Begins the bundles' file names. Give each workload its own.")
    ] = "cache",
    library: _Libraries = None,
    become_user: _RunAs = None,
    service: _Service = None,
    ready: _Ready = None,
    timeout: _Timeout = 1800,
    library_path: _LibraryPath = None,
) -> None:
    """Warm an empty cache on one board of each kind, and save it as a bundle.

    Example: jetprov cache capture inventory.yml --ready PLAYING -- /opt/app/pipeline
    """
    from jetprov.cli.run import jit

    raise typer.Exit(jit.capture(context.params))


@cache.command("inspect")
def inspect_cache(
    context: typer.Context,
    source: Annotated[Path, Argument(metavar="DIR", help="A ComputeCache folder, or a bundle.")],
    libraries: Annotated[
        list[Path] | None, Argument(help="Libraries, folders or archives to look in.")
    ] = None,
    target: Annotated[
        str | None, Option(help="Judge the libraries for this GPU if entries cannot be read.")
    ] = None,
    cuda: _Cuda = None,
    quick: Annotated[bool, Option("--quick", help="Do not check the entries' hashes.")] = False,
    json: flags.Json = False,
) -> None:
    """List a cache's entries, with the kernels and the library that each came from.

    Example: jetprov cache inspect ComputeCache build/libdetector.so
    """
    from jetprov.cli.run import inspect

    raise typer.Exit(inspect.inspect_cache(context.params))
