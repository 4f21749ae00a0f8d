"""Each release's own Python, from conda-forge: no current distribution packages 3.6 or 3.8."""

import asyncio
from functools import partial
from pathlib import Path

from jetprov.lab.cache import cached_layer
from jetprov.lab.errors import LabError, LabUnavailable
from jetprov.lab.host import make_folder, run_tool

CHANNEL = "conda-forge"
PREFIX = "/opt/python"


def python_layer(version: str) -> Path:
    return cached_layer(f"python-{version}", f"{CHANNEL} {PREFIX}", partial(_build, version))


def _build(version: str, root: Path) -> None:
    prefix = root / PREFIX.lstrip("/")
    make_folder(prefix)
    asyncio.run(install_from_conda(f"python={version}", prefix, downloads=root.parent))
    # Compiled now, or merely running Python would change a board's files.
    run_tool(
        *(prefix / "bin/python3", "-I", "-m", "compileall", "-q", "-x", "/tests?/|lib2to3"),
        prefix / f"lib/python{version}",
        doing=f"compile the library of Python {version}",
    )
    run_tool("chmod", "-R", "a+rX", root, doing=f"open Python {version} to the board's users")


async def install_from_conda(package: str, prefix: Path, downloads: Path) -> None:
    try:
        import rattler
        from rattler.exceptions import GatewayError, InstallerError, SolverError
    except ImportError as error:
        raise LabUnavailable(
            f"the lab needs py-rattler to fetch {package} for its boards",
            "Install jetprov's lab extra. In a clone, run: pip install '.[lab]'",
        ) from error
    try:
        records = await rattler.solve(
            [CHANNEL],
            [package],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records,
            target_prefix=prefix,
            alternative_target_prefix=PREFIX,
            cache_dir=downloads / "packages",
            show_progress=False,
        )
    except (GatewayError, InstallerError, SolverError) as error:
        raise LabError(
            f"cannot fetch {package} from {CHANNEL}: {error}",
            "Check this machine's network and proxy settings, then try again.",
        ) from error
