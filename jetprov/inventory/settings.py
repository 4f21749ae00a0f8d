"""The settings of ansible.cfg, and of the ANSIBLE_* variables, that mean something to jetprov."""

import configparser
import os
import re
import shlex
import stat
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jetprov.errors import InputError, Origin
from jetprov.findings import Problem
from jetprov.parsing.error_collector import Mistakes, not_supported
from jetprov.parsing.values import parse_boolean
from jetprov.parsing.yaml_loader import read_text

_NAME = "ansible.cfg"
_STANDARD_ROLES = ("~/.ansible/roles", "/usr/share/ansible/roles", "/etc/ansible/roles")
_TRUSTING = re.compile(r"StrictHostKeyChecking[= ]+(no|off|false)|UserKnownHostsFile[= ]+/dev/null", re.I)


@dataclass(frozen=True)
class Settings:
    inventory: Sequence[Path] = ()
    roles_path: Sequence[Path] = ()
    remote_user: str | None = None
    remote_port: int | None = None
    private_key_file: Path | None = None
    timeout: int | None = None
    forks: int | None = None
    ask_pass: bool = False
    host_key_checking: bool = True
    become: bool = False
    become_user: str | None = None
    become_ask_pass: bool = False
    vault_password_file: Path | None = None
    vault_identity_list: Sequence[str] = ()
    ask_vault_pass: bool = False
    ansible_managed: str | None = None
    ssh_args: str | None = None
    ssh_common_args: str | None = None
    ssh_extra_args: str | None = None
    notices: Sequence[Problem] = ()
    # The settings that jetprov has no use for.
    ignored: Mapping[str, Origin] = field(default_factory=dict)

    @property
    def warnings(self) -> list[Problem]:
        ignored = (
            Problem("ignored-setting", "info", f"'{name}' is ignored", at)
            for name, at in self.ignored.items()
        )
        return [*self.notices, *ignored]


def _boolean(text: str, _: Path) -> bool:
    if (flag := parse_boolean(text, initials=True)) is None:
        raise ValueError("must be true or false")
    return flag


def _number(text: str, _: Path) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,4}", text):
        raise ValueError("must be a whole number from 1 to 99999")
    return int(text)


def _text(text: str, _: Path) -> str:
    return text


def _words(text: str, _: Path) -> str:
    try:
        shlex.split(text)
    except ValueError:
        raise ValueError("has a quote that is not closed") from None
    return text


def _path(text: str, base: Path) -> Path:
    return base / os.path.expanduser(os.path.expandvars(text.strip()))


def _paths(separator: str) -> Callable[[str, Path], list[Path]]:
    return lambda text, base: [_path(one, base) for one in text.split(separator) if one.strip()]


# Section, reader and environment variable. A setting that is no field of Settings has one right value.
_KNOWN: dict[str, tuple[str, Callable[[str, Path], Any], str]] = {
    "inventory": ("defaults", _paths(","), "INVENTORY"),
    "roles_path": ("defaults", _paths(":"), "ROLES_PATH"),
    "remote_user": ("defaults", _text, "REMOTE_USER"),
    "remote_port": ("defaults", _number, "REMOTE_PORT"),
    "private_key_file": ("defaults", _path, "PRIVATE_KEY_FILE"),
    "timeout": ("defaults", _number, "TIMEOUT"),
    "forks": ("defaults", _number, "FORKS"),
    "ask_pass": ("defaults", _boolean, "ASK_PASS"),
    "host_key_checking": ("defaults", _boolean, "HOST_KEY_CHECKING"),
    "vault_password_file": ("defaults", _path, "VAULT_PASSWORD_FILE"),
    "vault_identity_list": ("defaults", lambda text, _: re.split(r"\s*,\s*", text), "VAULT_IDENTITY_LIST"),
    "ask_vault_pass": ("defaults", _boolean, "ASK_VAULT_PASS"),
    "ansible_managed": ("defaults", _text, ""),
    "hash_behaviour": ("defaults", _text, "HASH_BEHAVIOUR"),
    "become": ("privilege_escalation", _boolean, "BECOME"),
    "become_user": ("privilege_escalation", _text, "BECOME_USER"),
    "become_method": ("privilege_escalation", _text, "BECOME_METHOD"),
    "become_ask_pass": ("privilege_escalation", _boolean, "BECOME_ASK_PASS"),
    "ssh_args": ("ssh_connection", _words, "SSH_ARGS"),
    "ssh_common_args": ("ssh_connection", _words, "SSH_COMMON_ARGS"),
    "ssh_extra_args": ("ssh_connection", _words, "SSH_EXTRA_ARGS"),
}
# Ignoring another value of these would change what a run does.
_FIXED = {
    "become_method": ("sudo", "jetprov becomes another user through sudo."),
    "hash_behaviour": ("replace", "Remove it, and merge mappings with the `combine` filter."),
}


def load_settings() -> Settings:
    notices: list[Problem] = []
    path = _find(notices)
    written: dict[str, tuple[str, Path, Origin]] = {}
    ignored: dict[str, Origin] = {}
    for (section, name), (text, origin) in (_read(path) if path else {}).items():
        if path and name in _KNOWN and _KNOWN[name][0] == section:
            written[name] = (text, path.parent, origin)
        else:
            ignored[f"{section}.{name}"] = origin
    for name, (_, _, variable) in _KNOWN.items():
        if variable and (text := os.environ.get(f"ANSIBLE_{variable}", "")):
            written[name] = (text, Path(), Origin(f"ANSIBLE_{variable}"))
    standard = (_path(folder, Path()) for folder in _STANDARD_ROLES)
    values: dict[str, Any] = {"roles_path": list(filter(os.path.isdir, standard))}
    mistakes = Mistakes()
    for name, (text, base, origin) in written.items():
        with mistakes.collect():
            values |= _setting(name, text, base, origin)
    mistakes.raise_any()
    return Settings(**values, notices=[*notices, *_cautions(values, written)], ignored=ignored)


def _setting(name: str, text: str, base: Path, origin: Origin) -> dict[str, Any]:
    text = text[1:-1] if re.fullmatch(r"\".*\"|'.*'", text) else text
    if name in _FIXED and text and text.rpartition(".")[2] != _FIXED[name][0]:
        raise not_supported(f"{name} = {text}", origin, _FIXED[name][1])
    try:
        return {name: _KNOWN[name][1](text, base)} if text and name not in _FIXED else {}
    except ValueError as error:
        remedy = "After a value, a comment starts with ';'." if "#" in text else ""
        raise InputError(f"{name} {error}", origin, remedy) from None


def _cautions(values: Mapping[str, Any], written: Mapping[str, tuple[str, Path, Origin]]) -> list[Problem]:
    found = []
    if values.get("host_key_checking") is False:
        message = "HOST KEY CHECKING IS OFF: whatever answers for a new board is trusted with its passwords"
        remedy = "A key that has changed is still refused. Prefer one run with --accept-new-host-keys."
        found.append(
            Problem("host-key-checking-off", "warning", message, written["host_key_checking"][2], remedy)
        )
    for name in ("ssh_args", "ssh_common_args", "ssh_extra_args"):
        if option := _TRUSTING.search(values.get(name, "")):
            message = f"HOST KEY CHECKING IS OFF: {name} has {option[0]}"
            remedy = "Remove that, and make one run with --accept-new-host-keys."
            found.append(Problem("host-key-checking-off", "warning", message, written[name][2], remedy))
    if re.search(r"\{(file|uid|host)\}|%[a-zA-Z]", values.get("ansible_managed", "")):
        message = "in ansible_managed, {file}, {uid}, {host} and times stay as they are written"
        remedy = "Filled in, they would make files differ from one controller or day to the next."
        found.append(Problem("ignored-setting", "info", message, written["ansible_managed"][2], remedy))
    return found


def _find(notices: list[Problem]) -> Path | None:
    if named := os.environ.get("ANSIBLE_CONFIG"):
        path = _path(named, Path())
        if os.path.exists(path := path / _NAME if os.path.isdir(path) else path):
            return path
        notices.append(Problem("ignored-setting", "info", f"{path} does not exist", Origin("ANSIBLE_CONFIG")))
    if os.path.isfile(_NAME):
        if not os.stat(".").st_mode & stat.S_IWOTH:
            return Path(_NAME)
        # It can name programs to run.
        message = "this file is ignored, since anyone may write to its folder"
        notices.append(
            Problem("ignored-setting", "info", message, Origin(_NAME), "Name it in ANSIBLE_CONFIG.")
        )
    others = (Path(os.path.expanduser(f"~/.{_NAME}")), Path("/etc/ansible", _NAME))
    return next(filter(os.path.isfile, others), None)


def _read(path: Path) -> dict[tuple[str, str], tuple[str, Origin]]:
    lines = re.split(r"\r\n?|\n", read_text(path))
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=";", default_section="")
    try:
        parser.read_file(lines)
    except (configparser.DuplicateOptionError, configparser.DuplicateSectionError) as error:
        name = getattr(error, "option", f"[{error.section}]")
        raise InputError(f"'{name}' is written twice", Origin(str(path), error.lineno or 0)) from None
    except configparser.ParsingError as error:
        origin = Origin(str(path), getattr(error, "lineno", 0) or error.errors[0][0])
        remedy = "Write `name = value` below a section such as [defaults]."
        raise InputError("this line is neither a section nor a setting in one", origin, remedy) from None
    # The parser keeps no line numbers.
    numbers, section = {}, ""
    for number, line in enumerate(lines, 1):
        if found := re.match(r"\s*(?:\[(.+?)\]|([^#;=:]+?)\s*[=:])", line):
            section = found[1] or section
            numbers[section, (found[2] or "").lower()] = number
    return {
        (section, name): (text, Origin(str(path), numbers.get((section, name), 0)))
        for section in parser.sections()
        for name, text in parser.items(section)
    }
