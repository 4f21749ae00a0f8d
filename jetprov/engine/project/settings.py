"""The variables that the engine reads itself: how to connect, when to reboot, and the gates."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import AliasChoices, Field, field_validator

from jetprov.argument_types import CommandLine
from jetprov.engine.project.loader import BUNDLED, Project
from jetprov.engine.window import Window
from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.gates.contract import AnyGate
from jetprov.inventory.passwords import hide_passwords
from jetprov.parsing.arguments import Arguments, OneOrMany, Word, spellings, validate
from jetprov.parsing.error_collector import Mistakes, expect_mapping
from jetprov.parsing.values import Map, origin_of
from jetprov.playbook.model import Play
from jetprov.remote.writer import RebootPolicy
from jetprov.templating.scope import Scope
from jetprov.transport.target import Target

Model = TypeVar("Model", bound=Arguments)

# What the bundled roles read. Each is optional there, and so is followed by a filter.
ROLE_VARIABLES = sorted(
    {
        name
        for tasks in BUNDLED.glob("roles/*/tasks/*.yml")
        for name in re.findall(r"\bjetson_\w+(?= *\|)", tasks.read_text("utf-8"))
    }
)


def _either(*names: str) -> AliasChoices:
    return AliasChoices(*(f"ansible_{name}" for name in names))


class ConnectionVariables(Arguments):
    ansible_connection: Literal["ssh", "paramiko", "smart", "local"] = "ssh"
    host: Word | None = Field(None, validation_alias=_either("host", "ssh_host"))
    port: int | None = Field(None, ge=1, le=65535, validation_alias=_either("port", "ssh_port"))
    user: Word | None = Field(None, validation_alias=_either("ssh_user", "user"))
    password: Word | None = Field(None, validation_alias=_either("password", "ssh_pass", "ssh_password"))
    private_key: str | None = Field(
        None, validation_alias=_either("ssh_private_key_file", "private_key_file")
    )
    become_password: Word | None = Field(
        None, validation_alias=_either("become_password", "become_pass", "sudo_pass")
    )
    ansible_become_method: Literal["sudo"] = "sudo"
    ansible_ssh_args: str = ""
    ansible_ssh_common_args: str = ""
    ansible_ssh_extra_args: str = ""
    ansible_python_interpreter: str = "python3"
    ansible_timeout: float = Field(30, ge=1, le=3600)

    @field_validator("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args")
    @classmethod
    def _splits(cls, value: str) -> str:
        shlex.split(value)
        return value


class Settings(Arguments):
    jetson_gates_when: Literal["each", "end"] = "each"
    jetson_allow_reboot: bool = False
    jetson_reboot_timeout: float = Field(600, gt=0, le=86400)
    jetson_reboot_check: CommandLine | None = None
    jetson_maintenance_window: Window | None = None


class DriftSettings(Arguments):
    jetson_drift_ignore: OneOrMany[Word] = Field([])


_AUDIT_VARIABLES = ("jetson_waivers", "jetson_extra_waivers", "jetson_audit_paths")
KNOWN_VARIABLES = (
    *ROLE_VARIABLES,
    *_AUDIT_VARIABLES,
    *Settings.model_fields,
    *DriftSettings.model_fields,
    "jetson_ansible",
    "jetson_gates",
    "jetson_extra_gates",
)


def _read(model: type[Model], scope: Scope) -> Model:
    """Each field from the first of its variables that is set."""
    written: dict[str, tuple[str, object]] = {}
    for variable, field in spellings(model).items():
        if scope.raw(variable) is not None:
            written.setdefault(field, (variable, scope.raw(variable)))
    return validate(model, scope.render(Map(written.values())), origin=None, what="variable")


def connection_of(scope: Scope) -> ConnectionVariables:
    return _read(ConnectionVariables, scope)


def target_of(host: str, wanted: ConnectionVariables, project: Project) -> Target:
    options = project.options
    interpreter = wanted.ansible_python_interpreter
    key = (
        project.inventory.path.parent / Path(wanted.private_key).expanduser() if wanted.private_key else None
    )
    passwords = (wanted.password, wanted.become_password, options.password, options.become_password)
    hide_passwords(passwords, [wanted.user or options.user])
    ssh_args = (wanted.ansible_ssh_args, wanted.ansible_ssh_common_args, wanted.ansible_ssh_extra_args)
    return Target(
        name=host,
        host=wanted.host or host,
        local=wanted.ansible_connection == "local",
        port=wanted.port,
        user=wanted.user or options.user,
        password=wanted.password or options.password,
        private_key=key or options.private_key,
        ssh_args=tuple(word for words in ssh_args for word in shlex.split(words)),
        become_password=wanted.become_password or options.become_password,
        python="python3" if interpreter.startswith("auto") else interpreter,
        timeout=wanted.ansible_timeout,
        accept_new_host_keys=options.accept_new_host_keys,
        bandwidth=options.bandwidth,
    )


def settings_of(scope: Scope) -> Settings:
    return _read(Settings, scope)


def drift_ignored(scope: Scope) -> list[str]:
    return list(_read(DriftSettings, scope).jetson_drift_ignore)


def window_of(scope: Scope) -> Callable[[], str]:
    """Gives the reason why nothing may start now, if there is one."""
    window = settings_of(scope).jetson_maintenance_window
    return window.objection if window else str


def reboot_policy(scope: Scope, project: Project) -> RebootPolicy:
    settings = settings_of(scope)
    allowed = project.options.allow_reboot or settings.jetson_allow_reboot
    return RebootPolicy(allowed, settings.jetson_reboot_timeout, settings.jetson_reboot_check)


def gates_of(scope: Scope, play: Play, project: Project) -> dict[str, AnyGate]:
    """By name, skipped ones included. A later list replaces the gates of an earlier one that share a name."""
    lists = {name: scope.raw(name) for name in ("jetson_gates", "jetson_extra_gates")} | {"gates": play.gates}
    gates: dict[str, AnyGate] = {}
    mistakes = Mistakes()
    for what, written in lists.items():
        declared = scope.render(written)
        own: set[str] = set()
        for entry in declared if isinstance(declared, list) else [] if declared is None else [declared]:
            with mistakes.collect():
                gate = _gate(entry, what, origin_of(written), project)
                if (name := gate.arguments.name) in own:
                    raise InputError(f"{what} has two gates named '{name}'", origin_of(entry), "Rename one.")
                own.add(name)
                gates[name] = gate
    mistakes.raise_any()
    return gates


def _gate(entry: object, what: str, origin: Origin | None, project: Project) -> AnyGate:
    fields = expect_mapping(entry, f"each of {what}", origin)
    kind = project.gate_types.get(str(fields.get("type")))
    if kind is None:
        problem = (
            f"there is no gate of type '{fields['type']}'" if "type" in fields else "a gate needs a 'type'"
        )
        remedy = did_you_mean(str(fields.get("type", "")), project.gate_types)
        raise InputError(problem, fields.value_origin("type"), remedy)
    return kind(validate(kind.Arguments, fields, origin=origin, what=f"{kind.name} gate"))
