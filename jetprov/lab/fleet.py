"""A lab: the boards that belong to one directory."""

import json
import os
import secrets
import shutil
import socket
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TypedDict

from jetprov.errors import InputError, did_you_mean
from jetprov.lab import access, cgroups, faults
from jetprov.lab.board import Board
from jetprov.lab.cache import fingerprint, locked
from jetprov.lab.errors import LabError
from jetprov.lab.host import lab_home, private_folder, write_file
from jetprov.lab.requirements import check_host, require_root


class _Record(TypedDict):
    ports: dict[str, int]
    password: str
    files: dict[str, str]


class Lab:
    """Everything is found from the directory's path, so any process can reach or end a lab."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()
        self.inventory = self.directory / access.INVENTORY
        self.ssh_config = self.directory / access.SSH_CONFIG
        self._id = fingerprint(repr(self.directory))
        self._folder = lab_home() / "running" / self._id
        self._record_file = self._folder / "lab.json"

    @classmethod
    def up(cls, directory: Path, specs: Iterable[str], *, detach: bool = True) -> "Lab":
        """Start boards from `PROFILE[:COUNT]` specs. Unless detached, they end with this process."""
        # Only starting needs these, and they would double the time that `lab exec` takes.
        from jetprov.lab.image import board_layers
        from jetprov.lab.profiles import boards_for

        profiles = boards_for(specs)
        check_host()
        lab = cls(directory)
        with lab._claimed():
            distinct = {profile.name: profile for profile in profiles.values()}
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                layers = dict(zip(distinct, pool.map(board_layers, distinct.values()), strict=True))
            lab._start({host: layers[profile.name] for host, profile in profiles.items()}, detach)
        return lab

    @property
    def hosts(self) -> list[str]:
        return list(self._record["ports"])

    @property
    def password(self) -> str:
        """The user's password on every board, for SSH and for sudo."""
        return self._record["password"]

    @cached_property
    def cgroup(self) -> Path:
        return cgroups.hierarchy() / f"jetprov-lab-{self._id}"

    def board(self, host: str) -> Board:
        ports = self._record["ports"]
        if host not in ports:
            raise InputError(f"this lab has no board '{host}'", remedy=did_you_mean(host, ports))
        return Board(host, ports[host], self._folder / host, self.cgroup / host)

    def sh(self, host: str, script: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Run a bash script on a board as root. It does not go through SSH."""
        return self.board(host).sh(script, check)

    def reboot(self, host: str) -> None:
        self.board(host).reboot()

    def fault(self, host: str, kind: str) -> None:
        """Make something go wrong with a board, until the kind `clear`. The kinds are in `faults.Fault`."""
        faults.inject(self.board(host), kind)

    def down(self) -> bool:
        """End the boards and delete their disks. Says whether there was a lab."""
        require_root()
        existed = self.cgroup.exists() or self._folder.exists()
        cgroups.remove(self.cgroup)
        if self._record_file.exists():
            # A file that was edited since is the user's now.
            for name, content in self._record["files"].items():
                path = self.directory / name
                if path.is_file() and path.read_bytes() == content.encode():
                    path.unlink()
        if self._folder.exists():
            shutil.rmtree(self._folder)
        return existed

    @property
    def _record(self) -> _Record:
        require_root()
        if not self._record_file.exists():
            raise InputError(f"no lab is up in {self.directory}", remedy="Start one with `jetprov lab up`.")
        record: _Record = json.loads(self._record_file.read_text())
        return record

    @contextmanager
    def _claimed(self) -> Iterator[None]:
        """Take the directory for a new lab, and take everything down again if starting it fails."""
        with locked(private_folder("running").with_suffix(".lock")):
            if self.cgroup.exists():
                raise InputError(
                    f"a lab is already up in {self.directory}",
                    remedy=f"End it first: jetprov lab down {self.directory}",
                )
            # The files of a lab outlast a restart of the host; its cgroup does not.
            self.down()
            self._prepare_directory()
            cgroups.create(self.cgroup)
        try:
            yield
        except OSError as error:
            self.down()
            raise LabError(f"cannot start the lab: {error}") from error
        except BaseException:
            self.down()
            raise

    def _prepare_directory(self) -> None:
        taken = [name for name in access.FILES if os.path.lexists(self.directory / name)]
        if taken:
            raise InputError(
                f"the lab would overwrite {', '.join(taken)} in {self.directory}",
                remedy="Move them away or choose another directory. Variables can go in group_vars/.",
            )
        if self.directory.is_dir():
            return
        try:
            self.directory.mkdir(parents=True)
            os.chown(self.directory, int(os.environ.get("SUDO_UID", -1)), int(os.environ.get("SUDO_GID", -1)))
        except OSError as error:
            raise InputError(f"cannot use {self.directory} for a lab: {error.strerror}") from error

    def _start(self, layers: Mapping[str, list[Path]], detach: bool) -> None:
        login_key = access.new_key()
        host_keys = {host: access.new_key() for host in layers}
        with ExitStack() as stack:
            # Each supervisor inherits its open socket, so no other lab can take the port in between.
            listeners = {
                host: stack.enter_context(socket.create_server((access.ADDRESS, 0))) for host in layers
            }
            ports = {host: listener.getsockname()[1] for host, listener in listeners.items()}
            self._write_files(ports, login_key, host_keys)
            for host, listener in listeners.items():
                board = self.board(host)
                board.flash(
                    {
                        "hostname": host,
                        "password": self.password,
                        "host_key": host_keys[host].private,
                        "host_public_key": host_keys[host].public,
                        "authorized_key": login_key.public,
                    }
                )
                board.power_on(layers[host], listener, ports, owner=None if detach else os.getpid())
        for host in layers:
            self.board(host).wait_until_reachable()

    def _write_files(
        self, ports: dict[str, int], login_key: access.KeyPair, host_keys: Mapping[str, access.KeyPair]
    ) -> None:
        # Random, because any local user can reach the ports and root on a board is close to root here.
        password = f"lab-{secrets.token_hex(8)}"
        files = {
            access.INVENTORY: access.inventory(self.directory, ports, password),
            access.SSH_CONFIG: access.ssh_config(self.directory, ports),
            access.KNOWN_HOSTS: access.known_hosts(ports, host_keys),
            access.PRIVATE_KEY: login_key.private,
        }
        write_file(self._record_file, json.dumps(_Record(ports=ports, password=password, files=files)), 0o600)
        owner = self.directory.stat()
        for name, content in files.items():
            write_file(self.directory / name, content, 0o600)
            # After `sudo jetprov lab up`, the directory's owner can go on without sudo.
            os.chown(self.directory / name, owner.st_uid, owner.st_gid)
