"""One process a board, outside it: its power, its disk and its link, and the faults of those three."""

import asyncio
import json
import os
import shutil
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from jetprov.lab import cgroups, sandbox
from jetprov.lab.disk import Disk, Ext4Disk
from jetprov.lab.errors import LabError
from jetprov.lab.link import Link

CONTROL_SOCKET = "control.sock"
STOPPED = "stopped"
BYTES_RECEIVED = "bytes-received"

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
    on_ext4: bool


class _Power:
    """Boots the board, and boots it again when it reboots."""

    def __init__(self, orders: Orders, disk: Disk) -> None:
        self._system = Path(orders.cgroup, "system")
        self._disk = disk
        self._boot = sandbox.in_new_root(
            [Path(layer) for layer in orders.layers],
            *("/usr/lib/jetson-lab/power-on", *sandbox.CONFINED, "/lib/systemd/systemd"),
        )
        self._board: asyncio.subprocess.Process | None = None
        self._returns = True
        self._was_lost = False
        self._switched_on = asyncio.Event()

    async def run(self) -> None:
        while True:
            self._was_lost = False
            self._system.mkdir()
            self._board = await asyncio.create_subprocess_exec(
                *sandbox.NEW_NAMESPACES,
                *("sh", "-c", _JOIN_CGROUP, str(self._system), *self._boot),
                cwd=self._disk.path,
            )
            status = await self._board.wait()
            self._board = None
            cgroups.remove(self._system)
            if self._was_lost:
                self._disk.regain_power()
            if not (self._returns and (self._was_lost or status in _REBOOTED)):
                print(f"The board stopped with status {status}.", flush=True)
                Path(STOPPED).touch()
                self._switched_on.clear()
                await self._switched_on.wait()

    def lose(self) -> None:
        if self._board:
            self._was_lost = True
            # Frozen first, so that no process sees another die and tidies up.
            cgroups.freeze(self._system)
            self._disk.lose_power()
            with suppress(ProcessLookupError):
                os.kill(self._board.pid, signal.SIGKILL)
        elif self._returns:
            self.restore()

    def stay_off_next_time(self) -> None:
        self._returns = False

    def restore(self) -> None:
        self._returns = True
        Path(STOPPED).unlink(missing_ok=True)
        self._switched_on.set()


async def _take_commands(power: _Power, disk: Disk, link: Link) -> None:
    """A command is a line, and its answer a line of JSON."""

    def clear() -> None:
        disk.free()
        link.restore()
        power.restore()

    commands: dict[str, Callable[[], None]] = {
        "cut-link": link.cut,
        "stall-link": link.stall,
        "power-loss": power.lose,
        "no-return": power.stay_off_next_time,
        "full-disk": disk.fill,
        "clear": clear,
    }

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            command, *numbers = (await reader.readline()).decode().split()
            try:
                value = (
                    await link.bytes_received(int(*numbers))
                    if command == BYTES_RECEIVED
                    else commands[command]()
                )
                writer.write(json.dumps({"value": value}).encode())
            except (OSError, LabError) as error:
                writer.write(json.dumps({"error": str(error)}).encode())

    await asyncio.start_unix_server(answer, CONTROL_SOCKET)


async def _end_lab_after(owner: int, cgroup: Path, folder: Path, disk: Disk) -> None:
    """Clean up for an owner that dies before it can. Several supervisors may do so at once."""
    while Path(f"/proc/{owner}").exists():
        await asyncio.sleep(_OWNER_POLL_SECONDS)
    try:
        (cgroups.hierarchy() / "cgroup.procs").write_text("0")
        cgroups.remove(cgroup)
        with suppress(LabError):
            disk.remove()
        shutil.rmtree(folder, ignore_errors=True)
    finally:
        os._exit(0)


async def _supervise(orders: Orders) -> None:
    disk = (Ext4Disk if orders.on_ext4 else Disk)(Path.cwd())
    power = _Power(orders, disk)
    link = Link(socket.socket(fileno=orders.listener))
    await link.serve(orders.ports)
    await _take_commands(power, disk, link)
    # A board that is off keeps its supervisor and its port, so that no other lab answers in its place.
    work = [power.run()]
    if orders.owner:
        work.append(_end_lab_after(orders.owner, Path(orders.cgroup).parent, Path.cwd().parent, disk))
    await asyncio.gather(*work)


if __name__ == "__main__":
    asyncio.run(_supervise(Orders(**json.loads(sys.argv[1]))))
