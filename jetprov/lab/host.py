"""The machine that the lab runs on: where the lab keeps its files, and how it runs programs there."""

import os
import subprocess
from pathlib import Path

from jetprov.errors import excerpt
from jetprov.lab.errors import LabError

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
HOME_VARIABLE = "JETPROV_LAB_HOME"


def lab_home() -> Path:
    """The folder of the cached layers and of the running boards' disks."""
    return Path(os.environ.get(HOME_VARIABLE) or "/var/cache/jetprov/lab").resolve()


def private_folder(name: str) -> Path:
    """A folder in the lab's home. Boards hold set-uid programs, so only root may enter."""
    folder = lab_home() / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def run_tool(*argv: str | Path, doing: str, remedy: str = "", cwd: Path | None = None) -> str:
    done = subprocess.run(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        cwd=cwd,
        env={**os.environ, "PATH": SYSTEM_PATH, "LC_ALL": "C"},
        umask=0o022,
    )
    if done.returncode:
        raise LabError(f"cannot {doing}: {excerpt(done.stdout)}", remedy)
    return done.stdout


def make_folder(path: Path) -> None:
    """Make a folder of a board, with its parents, readable by all whatever the caller's umask."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir()
        path.chmod(0o755)


def write_file(path: Path, content: str | bytes, mode: int = 0o644) -> None:
    make_folder(path.parent)
    path.touch(0o600)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)
