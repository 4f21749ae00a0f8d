"""One process a board, outside it: boots it, boots it again when it reboots, and carries its link."""

import asyncio
import json
import os
import shutil
import signal
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

from jetprov.lab import cgroups, link, sandbox

# The kernel reports reboot(2) in a pid namespace as its init dying of SIGHUP.
_REBOOTED = (-signal.SIGHUP, 128 + signal.SIGHUP)
_OWNER_POLL_SECONDS = 0.5
_JOIN_CGROUP = 'echo 0 > "$0/cgroup.procs" && exec unshare --cgroup "$@"'


@dataclass(frozen=True)
class Orders:
    layers: list[str]
    cgroup: str
    listener: int
    ports: dict[str, int]
    owner: int | None


async def _run_board(orders: Orders) -> None:
    system = Path(orders.cgroup, "system")
    boot = sandbox.in_new_root(
        [Path(layer) for layer in orders.layers],
        *("/usr/lib/jetson-lab/power-on", *sandbox.CONFINED, "/lib/systemd/systemd"),
    )
    while True:
        system.mkdir()
        board = await asyncio.create_subprocess_exec(
            *sandbox.NEW_NAMESPACES, "sh", "-c", _JOIN_CGROUP, system, *boot
        )
        status = await board.wait()
        cgroups.remove(system)
        if status not in _REBOOTED:
            print(f"The board stopped with status {status}.", flush=True)
            Path("stopped").touch()
            return


async def _end_lab_after(owner: int, cgroup: Path, folder: Path) -> None:
    """Clean up for an owner that dies before it can. Several supervisors may do so at once."""
    while Path(f"/proc/{owner}").exists():
        await asyncio.sleep(_OWNER_POLL_SECONDS)
    try:
        (cgroups.hierarchy() / "cgroup.procs").write_text("0")
        cgroups.remove(cgroup)
        shutil.rmtree(folder, ignore_errors=True)
    finally:
        os._exit(0)


async def _supervise(orders: Orders) -> None:
    await link.serve(socket.socket(fileno=orders.listener), orders.ports)
    # A board that is off keeps its supervisor and its port, so that no other lab answers in its place.
    lifetime = (
        _end_lab_after(orders.owner, Path(orders.cgroup).parent, Path.cwd().parent)
        if orders.owner
        else asyncio.Event().wait()
    )
    await asyncio.gather(_run_board(orders), lifetime)


if __name__ == "__main__":
    asyncio.run(_supervise(Orders(**json.loads(sys.argv[1]))))
