"""One virtual board, seen from the host."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

from jetprov.errors import excerpt
from jetprov.lab import cgroups, sandbox
from jetprov.lab.access import ADDRESS
from jetprov.lab.errors import LabError
from jetprov.lab.host import SYSTEM_PATH, make_folder, write_file
from jetprov.lab.onboard.state import IDENTITY, Identity
from jetprov.lab.supervisor import BYTES_RECEIVED, CONTROL_SOCKET, STOPPED, Orders

DISK_VARIABLE = "JETPROV_LAB_DISK"
_BOOT_SECONDS = 120
_DETACH = 'echo 0 > "$0/cgroup.procs" && exec setsid --fork unshare --net --mount "$@"'


@dataclass(frozen=True)
class Board:
    name: str
    port: int
    folder: Path
    cgroup: Path

    def flash(self, identity: Identity) -> None:
        """Give the board an empty disk, and what its first boot needs to tell it from its twins."""
        make_folder(self.folder / "upper")
        write_file(self.folder / "upper" / IDENTITY.lstrip("/"), json.dumps(identity), 0o600)

    def power_on(
        self, layers: Sequence[Path], listener: socket.socket, ports: dict[str, int], owner: int | None
    ) -> None:
        self.cgroup.mkdir(parents=True)
        on_ext4 = os.environ.get(DISK_VARIABLE) == "ext4"
        orders = Orders(
            [str(layer) for layer in layers], str(self.cgroup), listener.fileno(), ports, owner, on_ext4
        )
        supervisor = [sys.executable, "-m", "jetprov.lab.supervisor", json.dumps(asdict(orders))]
        with (self.folder / "console.log").open("w") as console:
            subprocess.run(
                ["sh", "-c", _DETACH, self.cgroup, *supervisor],
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                cwd=self.folder,
                env={**os.environ, "PATH": SYSTEM_PATH, "PYTHONPATH": str(Path(__file__).parents[2])},
                pass_fds=[listener.fileno()],
                umask=0o022,
            )

    def execute(self, argv: Sequence[str]) -> int:
        """Run a command as root on the caller's own streams, and give its status as a shell would."""
        environment = sandbox.ENVIRONMENT | {"TERM": os.environ.get("TERM", "dumb")}
        status = subprocess.call(self._inside(argv), env=environment, umask=0o022)
        return status if status >= 0 else 128 - status

    def sh(
        self, script: str, check: bool = True, stdin: IO[bytes] | None = None
    ) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(
            self._inside(["bash", "-c", script]),
            stdin=stdin or subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            env=sandbox.ENVIRONMENT,
            umask=0o022,
        )
        if check and done.returncode:
            output = excerpt(done.stdout + done.stderr)
            raise LabError(f"{self.name}: `{script}` ended with status {done.returncode}: {output}")
        return done

    def tell_supervisor(self, command: str) -> Any:
        # By way of the open folder, since a socket's path may be no longer than 107 bytes.
        folder = os.open(self.folder, os.O_PATH)
        try:
            with socket.socket(socket.AF_UNIX) as control, control.makefile("rb") as answers:
                control.connect(f"/proc/self/fd/{folder}/{CONTROL_SOCKET}")
                control.sendall(f"{command}\n".encode())
                answer = json.load(answers)
        except (OSError, ValueError) as error:
            raise LabError(f"{self.name} has lost its supervisor", "Take the lab down and up.") from error
        finally:
            os.close(folder)
        if "error" in answer:
            raise LabError(f"{self.name}: {command} failed: {answer['error']}")
        return answer["value"]

    def bytes_received(self, beyond: int = -1) -> int:
        """How much has come in over the link so far. Waits a moment for it to be more than `beyond`."""
        return int(self.tell_supervisor(f"{BYTES_RECEIVED} {beyond}"))

    def is_stopped(self) -> bool:
        return (self.folder / STOPPED).exists()

    def boot_id(self) -> str | None:
        """The id of the present boot; none while the board is down."""
        with suppress(OSError, LabError):
            return Path(f"/proc/{self._init()}/root/proc/sys/kernel/random/boot_id").read_text().strip()
        return None

    def reboot(self) -> None:
        before = self.boot_id()
        # systemctl may lose its connection to the reboot that it asked for.
        self.sh("systemctl reboot", check=False)
        self.wait_until_booted(after=before)

    def wait_until_booted(self, after: str | None = None) -> None:
        """Wait until systemd has started everything, in a boot other than `after`."""
        self._wait(lambda: self.boot_id() not in (None, after) and self._has_started())

    def wait_until_reachable(self) -> None:
        self.wait_until_booted()
        self._wait(self._answers)

    def _answers(self) -> bool:
        with suppress(OSError), socket.create_connection((ADDRESS, self.port), timeout=5) as connection:
            return connection.recv(64).startswith(b"SSH-")
        return False

    def _has_started(self) -> bool:
        with suppress(LabError):
            state = self.sh("timeout 5 systemctl is-system-running --wait", check=False).stdout
            return state.strip() in ("running", "degraded")
        return False

    def _wait(self, ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _BOOT_SECONDS
        while not ready():
            stopped = self.is_stopped() or not cgroups.members(self.cgroup)
            if stopped or time.monotonic() > deadline:
                console = excerpt((self.folder / "console.log").read_text(errors="replace"))
                what = "stopped" if stopped else f"did not finish booting in {_BOOT_SECONDS} s"
                raise LabError(f"{self.name} {what}. Its console: {console or '(empty)'}")
            time.sleep(0.05)

    def _inside(self, argv: Sequence[str]) -> list[str]:
        return sandbox.beside_process(self._init(), argv)

    def _init(self) -> int:
        """The host's id for the board's systemd, which is in init.scope once the root is in place."""
        for pid in cgroups.members(self.cgroup / "system/init.scope"):
            with suppress(OSError):
                status = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
                if any(line.startswith("NSpid:") and line.endswith("\t1") for line in status):
                    return pid
        raise LabError(f"{self.name} is not running", "It is rebooting, or it was powered off.")
