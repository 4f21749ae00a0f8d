"""The commands about GPU code and the ComputeCache."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jetprov.cli import flags

_WORKLOAD = "Workload"
_LibraryPath = Annotated[
    list[str] | None,
    Option(help="A folder for LD_LIBRARY_PATH, such as a CUDA upgrade's compat.", rich_help_panel=_WORKLOAD),
]
_Cuda = Annotated[str | None, Option(help="The driver's CUDA version, such as 11.4. It limits the PTX.")]


@dataclass(kw_only=True, eq=False, repr=False)
class WorkloadFlags(flags.Hosts):
    # With -i this is the command's first word, which must stay as it was typed.
    inventory: Annotated[str | None, Argument(help="The inventory, in YAML.", show_default=False)] = None
    command: Annotated[list[str] | None, Argument(help="The workload, after --.", show_default=False)] = None
    library: Annotated[
        list[str] | None,
        flags.in_section(_WORKLOAD, "Instead of a command: load this file or folder on the board."),
    ] = None
    become_user: Annotated[
        str | None, flags.in_section(_WORKLOAD, "Its user. By default, the SSH login.")
    ] = None
    service: Annotated[
        str | None, flags.in_section(_WORKLOAD, "Take the user, environment and folder of this unit.")
    ] = None
    container: Annotated[
        str | None, flags.in_section(_WORKLOAD, "Run it in a throw-away twin of this container.")
    ] = None
    ready: Annotated[
        str | None, flags.in_section(_WORKLOAD, "Stop it once its output matches this regular expression.")
    ] = None
    timeout: Annotated[float, flags.in_section(_WORKLOAD, "Seconds for one start.", min=0.1, max=86400)] = (
        1800
    )
    library_path: _LibraryPath = None


@dataclass(kw_only=True, eq=False, repr=False)
class Inspect(flags.Command, flags.Hosts):
    """Say whether GPU code is native, compiles at start-up or cannot run, on a GPU or on every board.

    Example: jetprov inspect build/libdetector.so --target sm_87
    """

    work = "inspect:inspect"

    files: Annotated[
        list[Path],
        Argument(help="Libraries, programs, static archives, folders, wheels, debs, image archives."),
    ]
    target: Annotated[str | None, Option(help="sm_87, a module such as 'AGX Orin', or an inventory.")] = None
    cuda: _Cuda = None
    library_path: _LibraryPath = None


class Jit(flags.Command, WorkloadFlags):
    """Run a workload with a scratch cache, and name the libraries that compile at start-up.

    Example: jetprov jit inventory.yml -l cam-01 --ready PLAYING -- /opt/app/pipeline
    """

    work = "jit:jit"


@dataclass(kw_only=True, eq=False, repr=False)
class Capture(flags.Command, WorkloadFlags):
    """Warm an empty cache on one board of each kind, and save it as a bundle.

    Example: jetprov cache capture inventory.yml --ready PLAYING -- /opt/app/pipeline
    """

    work = "jit:capture"

    output: Annotated[
        Path | None,
        Option("-o", "--output", help="The folder of bundles. By default, caches/ beside the inventory."),
    ] = None
    name: Annotated[str, Option(help="Begins the bundles' file names. Give each workload its own.")] = "cache"


@dataclass(kw_only=True, eq=False, repr=False)
class InspectCache(flags.Command, flags.Json):
    """List a cache's entries, with the kernels and the library that each came from.

    Example: jetprov cache inspect ComputeCache build/libdetector.so
    """

    work = "inspect:inspect_cache"

    source: Annotated[Path, Argument(metavar="DIR", help="A ComputeCache folder, or a bundle.")]
    libraries: Annotated[list[Path] | None, Argument(help="Libraries, folders or archives to look in.")] = (
        None
    )
    target: Annotated[
        str | None, Option(help="Judge the libraries for this GPU if entries cannot be read.")
    ] = None
    cuda: _Cuda = None
    quick: Annotated[bool, Option("--quick", help="Do not check the entries' hashes.")] = False
