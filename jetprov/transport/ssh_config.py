"""How to reach a host, as OpenSSH itself reads the user's configuration.

paramiko's parser ignores Include and misreads Match and ProxyJump, so `ssh -G` is asked instead.
"""

import getopt
import hashlib
import os
import pwd
import re
import shlex
import socket
import subprocess
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jetprov.transport.link import Unreachable, one_line
from jetprov.transport.target import Target

_SSH_OPTIONS = "46AaCfGgKkMNnqsTtVvXxYyB:b:c:D:E:e:F:I:i:J:L:l:m:O:o:P:p:Q:R:S:W:w:"
_HOP = re.compile(r"(?:ssh://)?(?:(?P<user>.*)@)?(?:\[(?P<address>.*)\]|(?P<name>.*?))(?::(?P<port>\d+))?")
_MAX_JUMPS = 10
_CHECK_CONFIG = "Check ansible_host, ansible_ssh_common_args and your ssh config."


@dataclass(frozen=True)
class Route:
    host: str
    port: int
    user: str
    jump: "Route | None"
    proxy_command: str | None
    identity_files: tuple[Path, ...]
    certificate_files: tuple[Path, ...]
    identities_only: bool
    agent_socket: str | None
    use_keys: bool
    use_password: bool
    host_key_alias: str | None
    user_known_hosts: tuple[Path, ...]
    global_known_hosts: tuple[Path, ...]
    revoked_host_keys: Path | None
    hash_known_hosts: bool
    accept_new_host_key: bool
    is_jump: bool

    def __str__(self) -> str:
        return f"{'the jump host ' if self.is_jump else ''}{self.host} port {self.port}"


def resolve(target: Target) -> Route:
    args = [*_flags(target.user, target.port), *target.ssh_args]
    if target.private_key is None:
        return _resolve(target, target.host, args, depth=0)
    key = target.private_key.expanduser()
    if not os.path.isfile(key):
        raise Unreachable(
            f"the private key {key} does not exist", "Check --private-key and ansible_ssh_private_key_file."
        )
    route = _resolve(target, target.host, ["-i", str(key), *args], depth=0)
    # A path from the inventory is literal, whatever % or $ it holds.
    return replace(route, identity_files=(key, *route.identity_files[1:]))


def run_openssh(
    command: Sequence[str], timeout: float, stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(command, input=stdin, capture_output=True, timeout=timeout)
    except FileNotFoundError:
        raise Unreachable(
            f"{command[0]} is not installed on this machine", "Install the OpenSSH client (openssh-client)."
        ) from None
    except subprocess.TimeoutExpired:
        raise Unreachable(f"{command[0]} did not finish in {timeout:g} s", _CHECK_CONFIG) from None


def _resolve(target: Target, alias: str, args: Sequence[str], depth: int) -> Route:
    if depth > _MAX_JUMPS:
        raise Unreachable(
            f"the jump hosts form a loop through {alias}", "Set 'ProxyJump none' for the first."
        )
    config_flags = _config_flags(target.ssh_args)
    lists = _ask_ssh(alias, args, target.timeout)
    settings = {name: values[0] for name, values in lists.items() if values[0] != "none"}
    tokens = _tokens(alias, settings)

    def paths(names: Sequence[str]) -> tuple[Path, ...]:
        return tuple(_path(name, tokens) for name in names if name != "none")

    jump = None
    if "proxyjump" in settings:
        earlier, _, last = _expand(settings["proxyjump"], tokens).rpartition(",")
        hop = _HOP.fullmatch(last)
        assert hop  # the pattern fits any line
        # As in ssh, a jump host inherits the config file and nothing else of the command line.
        hop_args = [*config_flags, *_flags(hop["user"], hop["port"]), *(["-J", earlier] if earlier else [])]
        jump = _resolve(target, hop["address"] or hop["name"], hop_args, depth + 1)
    quoted_tokens = {letter: shlex.quote(value) for letter, value in tokens.items()}
    return Route(
        host=settings["hostname"],
        port=int(settings["port"]),
        user=settings["user"],
        jump=jump,
        proxy_command=_expand(settings.get("proxycommand", ""), quoted_tokens) or None,
        identity_files=paths(lists["identityfile"]),
        certificate_files=paths(lists["certificatefile"]),
        identities_only=settings["identitiesonly"] == "yes",
        agent_socket=_agent_socket(lists["identityagent"], tokens),
        use_keys=settings["pubkeyauthentication"] not in ("no", "false"),
        use_password="yes" in (settings["passwordauthentication"], settings["kbdinteractiveauthentication"]),
        host_key_alias=settings.get("hostkeyalias"),
        user_known_hosts=paths(_split_paths(settings.get("userknownhostsfile", ""))),
        global_known_hosts=paths(_split_paths(settings.get("globalknownhostsfile", ""))),
        revoked_host_keys=next(iter(paths(lists["revokedhostkeys"])), None),
        hash_known_hosts=settings["hashknownhosts"] == "yes",
        accept_new_host_key=target.accept_new_host_keys
        or settings["stricthostkeychecking"] in ("accept-new", "no", "false"),
        is_jump=depth > 0,
    )


def _flags(user: str | None, port: int | str | None) -> list[str]:
    return [*(["-l", user] if user else []), *(["-p", str(port)] if port is not None else [])]


def _config_flags(ssh_args: Sequence[str]) -> list[str]:
    try:
        options, strays = getopt.getopt(list(ssh_args), _SSH_OPTIONS)
    except getopt.GetoptError as error:
        raise Unreachable(f"bad ssh arguments: {error}", _CHECK_CONFIG) from None
    if strays:  # ssh would take the first for the host
        raise Unreachable(f"bad ssh arguments: {strays[0]!r} is not an option", _CHECK_CONFIG)
    return [word for option in options if option[0] == "-F" for word in option]


def _ask_ssh(alias: str, args: Sequence[str], timeout: float) -> defaultdict[str, list[str]]:
    if not alias or alias.startswith("-") or not alias.isprintable():
        raise Unreachable(f"{alias!r} is not a host name", _CHECK_CONFIG)
    result = run_openssh(["ssh", "-G", "-T", *args, "--", alias], timeout)
    settings = defaultdict(list)
    for line in os.fsdecode(result.stdout).splitlines():
        name, _, value = line.partition(" ")
        settings[name].append(value)
    if result.returncode or "hostname" not in settings:
        raise Unreachable(f"ssh rejects the settings for {alias}: {one_line(result.stderr)}", _CHECK_CONFIG)
    return settings


def _tokens(alias: str, settings: Mapping[str, str]) -> dict[str, str]:
    """The TOKENS of ssh_config(5), which `ssh -G` leaves unexpanded in most settings."""
    me, here = pwd.getpwuid(os.getuid()), socket.gethostname()
    host, port, user = settings["hostname"], settings["port"], settings["user"]
    return {
        "%": "%",
        "C": hashlib.sha1(os.fsencode(here + host + port + user), usedforsecurity=False).hexdigest(),
        "d": me.pw_dir,
        "h": host,
        "i": str(me.pw_uid),
        "k": settings.get("hostkeyalias", alias),
        "L": here.partition(".")[0],
        "l": here,
        "n": alias,
        "p": port,
        "r": user,
        "u": me.pw_name,
    }


def _expand(text: str, tokens: Mapping[str, str]) -> str:
    return re.sub("%(.)", lambda token: tokens.get(token[1], token[0]), text)


def _path(name: str, tokens: Mapping[str, str]) -> Path:
    # To ssh, ~ is the home in the password file and not $HOME.
    return Path(os.path.expanduser(os.path.expandvars(_expand(re.sub("^~/", "%d/", name), tokens))))


def _split_paths(line: str) -> list[str]:
    """`ssh -G` prints lists unquoted, so a space in an absolute path is told by what follows it."""
    return re.split(" (?=[/~])", line) if line.startswith(("/", "~")) else line.split()


def _agent_socket(identity_agent: Sequence[str], tokens: Mapping[str, str]) -> str | None:
    match identity_agent:
        case [] | ["SSH_AUTH_SOCK"]:
            return os.environ.get("SSH_AUTH_SOCK")
        case ["none"]:
            return None
        case _:
            # Before OpenSSH 8.3, `ssh -G` leaves ~ and tokens in this path too.
            return str(_path(identity_agent[0], tokens))
