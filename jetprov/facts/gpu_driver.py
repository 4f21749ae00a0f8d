"""The CUDA driver that a workload gets, asked on the board."""

import base64
from collections.abc import Sequence
from contextlib import suppress

from jetprov.cuda.compute_cache import Damaged, UnknownFormat, parse_entry
from jetprov.cuda.drivers import Driver
from jetprov.cuda.targets import Target, driver_of_l4t
from jetprov.errors import JetprovError
from jetprov.facts.onboard_calls import Call
from jetprov.jetson.facts import JetsonFacts
from jetprov.remote.reader import Reader


def search_path(folders: Sequence[str]) -> dict[str, str]:
    """This is how a workload selects a CUDA upgrade package, which is a second driver."""
    return {"LD_LIBRARY_PATH": ":".join(folders)} if folders else {}


class DriverSurvey:
    def __init__(self, board: Reader, library_path: Sequence[str] = (), user: str | None = None) -> None:
        self._said = board.ask(
            Call("driver.identify", [], "ask the CUDA driver", user, search_path(library_path))
        )

    def driver(self) -> Driver:
        said, stamp = self._said.value, None
        for name, data in said["entries"].items():
            with suppress(Damaged, UnknownFormat):
                entry = parse_entry(name, base64.b64decode(data))
                stamp = entry.stamp if entry.ptx_digest and entry.sm == said["sm"] else stamp
        major, minor = divmod(said["version"] // 10, 100)
        return Driver(sm=said["sm"], cuda=(major, minor), stamp=stamp, sha256=said["sha256"])


def ask_driver(board: Reader, library_path: Sequence[str] = (), user: str | None = None) -> Driver:
    return DriverSurvey(board, library_path, user).driver()


def ask_target(board: Reader, jetson: JetsonFacts | None, library_path: Sequence[str]) -> Target:
    try:
        return ask_driver(board, library_path).target
    except JetprovError:
        # A GPU that cannot be used just now does not change what the BSP's own driver can run.
        if library_path or not jetson or not jetson.sm:
            raise
        return Target(jetson.sm, driver_of_l4t(jetson.l4t))
