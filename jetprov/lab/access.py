"""The keys and files with which SSH clients reach a lab."""

import shlex
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from jetprov.lab.host import run_tool
from jetprov.lab.onboard.state import USER

ADDRESS = "127.0.0.1"
INVENTORY, SSH_CONFIG, KNOWN_HOSTS, PRIVATE_KEY = FILES = (
    "inventory.yml",
    "ssh_config",
    "known_hosts",
    "id_ed25519",
)


@dataclass(frozen=True)
class KeyPair:
    private: str
    public: str


def new_key() -> KeyPair:
    with tempfile.TemporaryDirectory() as folder:
        key = Path(folder, "key")
        run_tool("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key, doing="make an SSH key")
        return KeyPair(key.read_text(), key.with_suffix(".pub").read_text().strip())


def inventory(directory: Path, ports: Mapping[str, int], password: str) -> str:
    hosts = {name: {"ansible_host": ADDRESS, "ansible_port": port} for name, port in ports.items()}
    variables = {
        "ansible_user": USER,
        "ansible_ssh_private_key_file": str(directory / PRIVATE_KEY),
        "ansible_become_password": password,
        "ansible_ssh_common_args": shlex.join(["-F", str(directory / SSH_CONFIG)]),
    }
    return yaml.safe_dump({"all": {"hosts": hosts, "vars": variables}}, sort_keys=False, width=4096)


def ssh_config(directory: Path, ports: Mapping[str, int]) -> str:
    aliases = [f"Host {name}\n    HostName {ADDRESS}\n    Port {port}\n" for name, port in ports.items()]
    shared = f"""Host *
    User {USER}
    IdentityFile {_ssh_word(directory / PRIVATE_KEY)}
    IdentitiesOnly yes
    UserKnownHostsFile {_ssh_word(directory / KNOWN_HOSTS)}
    StrictHostKeyChecking yes
"""
    return "\n".join([*aliases, shared])


def known_hosts(ports: Mapping[str, int], keys: Mapping[str, KeyPair]) -> str:
    return "".join(f"[{ADDRESS}]:{port} {keys[name].public}\n" for name, port in ports.items())


def _ssh_word(path: Path) -> str:
    word = str(path).replace("%", "%%")
    return word if shlex.quote(word) == word else f'"{word}"'
