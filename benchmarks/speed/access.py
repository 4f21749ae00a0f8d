"""Inventories that name some of a lab's boards, reached directly or through relays."""

import json
import shlex
import shutil
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.relay import Relay
from jetprov.lab import access

USER = "nvidia"


@dataclass(frozen=True)
class Access:
    folder: Path
    # By inventory name.
    ports: dict
    relays: list
    key: Path
    password: str

    @property
    def inventory(self):
        return self.folder / "inventory.yml"

    @property
    def known_hosts(self):
        return self.folder / "known_hosts"


@contextmanager
def reaching(lab, count, delay=None, work=None):
    """With more names than boards, the boards are named again and again. `work` is a folder to copy in."""
    hosts = lab.hosts[:count]
    own_ports = [lab.board(host).port for host in hosts]
    relays = [] if delay is None else [Relay(port, delay) for port in own_ports]
    ports = [relay.port for relay in relays] or own_ports
    names = hosts if count == len(hosts) else [f"board-{number}" for number in range(count)]
    with tempfile.TemporaryDirectory() as folder:
        by_name = {name: ports[number % len(ports)] for number, name in enumerate(names)}
        way = Access(Path(folder), by_name, relays, lab.directory / access.PRIVATE_KEY, lab.password)
        keys = dict(
            line.split(" ", 1) for line in (lab.directory / access.KNOWN_HOSTS).read_text().splitlines()
        )
        lines = [
            f"[127.0.0.1]:{port} {keys[f'[127.0.0.1]:{own}']}\n"
            for own, port in zip(own_ports, ports, strict=True)
        ]
        way.known_hosts.write_text("".join(lines))
        options = ["-F", "none", "-o", f"UserKnownHostsFile={way.known_hosts}", "-o", "IdentitiesOnly=yes"]
        variables = {
            "ansible_host": "127.0.0.1",
            "ansible_user": USER,
            "ansible_ssh_private_key_file": str(way.key),
            "ansible_become_password": way.password,
            "ansible_ssh_common_args": shlex.join(options),
        }
        listed = {name: {"ansible_port": port} for name, port in by_name.items()}
        way.inventory.write_text(json.dumps({"all": {"hosts": listed, "vars": variables}}))
        if work:
            shutil.copytree(work, folder, dirs_exist_ok=True)
        try:
            yield way
        finally:
            for relay in relays:
                relay.close()
