"""`jetson_docker`: Docker's settings for a Jetson."""

import json
import posixpath
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator

from jetprov.argument_types import AbsolutePath
from jetprov.errors import JetprovError
from jetprov.findings import Finding
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.docker._calls import step, survey
from jetprov.modules.util.config_file import SettingsFile, SettingsSurvey
from jetprov.modules.util.file_plan import PUBLIC_FOLDER
from jetprov.parsing.arguments import Arguments, Word
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Stat
from jetprov.remote.steps import MakeFolder, Restore, Step

_FOLDER = "/etc/docker"
_FILE = f"{_FOLDER}/daemon.json"
_NVIDIA = {"path": "nvidia-container-runtime", "runtimeArgs": []}
_ROTATING_DRIVERS = ("json-file", "local")


class DockerArguments(Arguments):
    nvidia_runtime: bool = Field(True, description="Register NVIDIA's runtime, unless it is there.")
    default_runtime: Literal["nvidia", "runc"] | None = Field(
        None, description="`nvidia` gives the GPU to every container, and to `docker build`."
    )
    data_root: AbsolutePath | None = Field(
        None, description="The folder of images, containers and volumes. They are copied there."
    )
    log_max_size: Word | None = Field(
        None, pattern=r"^[1-9]\d*[kmgKMG]?$", description="Of one log file of a new container, such as `10m`."
    )
    log_max_files: int | None = Field(None, ge=1, description="How many log files a new container keeps.")

    @model_validator(mode="after")
    def _is_consistent(self) -> "DockerArguments":
        if self.default_runtime == "nvidia" and not self.nvidia_runtime:
            raise ValueError("'default_runtime: nvidia' needs 'nvidia_runtime'")
        if self.log_max_files and not self.log_max_size:
            raise ValueError("'log_max_files' needs 'log_max_size'")
        return self


class _Move(BaseModel):
    has_data: bool
    is_occupied: bool
    size: int
    free: int


class _Daemon(BaseModel):
    runtimes: list[str]
    default_runtime: str
    log_driver: str
    root: str
    has_toolkit: bool
    # Each with whether it is removed when it stops.
    running: dict[str, bool]
    move: _Move | None = None


@dataclass(frozen=True)
class _State:
    file: SettingsFile
    has_folder: bool
    daemon: _Daemon


def settings_in(data: bytes) -> dict[str, Any]:
    try:
        settings = json.loads(data.decode("utf-8-sig").strip() or "{}")
        if not all(
            isinstance(one, dict)
            for one in (settings, *(settings.get(k, {}) for k in ("runtimes", "log-opts")))
        ):
            raise ValueError("'runtimes' and 'log-opts' must be objects")
    except (ValueError, AttributeError) as error:
        raise JetprovError(
            f"{_FILE} is not valid: {error}", "Correct it. Docker would not start with it."
        ) from None
    return dict(settings)


def declared_in(settings: dict[str, Any], wanted: DockerArguments) -> dict[str, Any]:
    """The keys that the task sets, with their new values."""
    limits = {"max-size": wanted.log_max_size, "max-file": wanted.log_max_files}
    logs = {key: str(value) for key, value in limits.items() if value}
    runtimes = settings.get("runtimes", {})
    declared = {
        "runtimes": wanted.nvidia_runtime and runtimes | {"nvidia": runtimes.get("nvidia", _NVIDIA)},
        "default-runtime": wanted.default_runtime,
        "data-root": wanted.data_root and posixpath.normpath(wanted.data_root),
        "log-opts": logs and settings.get("log-opts", {}) | logs,
    }
    return {key: value for key, value in declared.items() if value}


class JetsonDocker(Module[DockerArguments, _State]):
    """Sets keys of `daemon.json` and keeps the others. Docker restarts, and running containers with it."""

    name = "jetson_docker"
    Arguments = DockerArguments
    reads_ahead = False

    def observe(self, board: Reader, situation: Situation) -> _State:
        file, folder = SettingsSurvey(board, _FILE), board.ask(Stat(_FOLDER))
        daemon = survey(board, situation, _Daemon, "daemon", self.arguments.data_root)
        return _State(file.file(), bool(folder.value), daemon)

    def diff(self, state: _State, situation: Situation) -> Change:
        daemon, settings = state.daemon, settings_in(state.file.data)
        declared = declared_in(settings, self.arguments)
        after = {key: value for key, value in declared.items() if settings.get(key) != value}
        idle = self._not_in_force(daemon)
        if not after and not idle:
            return Change()
        self._require_possible(daemon)
        text = json.dumps(settings | after, indent=4) + "\n"
        written = state.file.with_data(text.encode()) if after else Change(undo=[])
        making: list[Step] = [] if state.has_folder else [MakeFolder(_FOLDER, PUBLIC_FOLDER)]
        names = [name for name, vanishes in daemon.running.items() if not vanishes]
        moving = daemon.move and not daemon.move.is_occupied
        roots = (daemon.root, declared["data-root"]) if moving else ()
        back = "docker_daemon.move_back" if roots else "docker_daemon.restart"
        change = Change(
            {key: idle.get(key, _shown(key, settings.get(key))) for key in {**after, **idle}},
            {key: _shown(key, declared[key]) for key in {**after, **idle}},
            [
                *making,
                *written.steps,
                step(situation, "restarting Docker", "docker_daemon.restart", names, *roots),
            ],
            [
                *(written.undo or ()),
                *([] if state.has_folder else [Restore(_FOLDER)]),
                step(situation, "restarting Docker", back, names, *roots),
            ],
            message=f"Docker restarts, and with it {', '.join(names)}" if names else "Docker restarts",
            if_unproven="A flag of docker.service may override it. See 'systemctl cat docker'.",
        )
        if not roots:
            return change
        message = f"Docker's data is copied to {roots[1]}, and stays in {roots[0]} too"
        remedy = f"When you need no rollback, remove {roots[0]} to free its space."
        return replace(change, findings=[Finding("docker-data-copied", "info", message, remedy)])

    def _not_in_force(self, daemon: _Daemon) -> dict[str, object]:
        """What the running Docker has instead, even if the file is right."""
        wanted, found = self.arguments, dict[str, object]()
        if wanted.nvidia_runtime and "nvidia" not in daemon.runtimes:
            found["runtimes"] = None
        if wanted.default_runtime not in (None, daemon.default_runtime):
            found["default-runtime"] = daemon.default_runtime
        return found | ({"data-root": daemon.root} if daemon.move else {})

    def _require_possible(self, daemon: _Daemon) -> None:
        wanted, move = self.arguments, daemon.move
        if wanted.nvidia_runtime and not daemon.has_toolkit:
            remedy = "Install the package nvidia-container-toolkit first."
            raise MissingPrerequisite("NVIDIA's container runtime is not installed", remedy)
        if wanted.log_max_size and daemon.log_driver not in _ROTATING_DRIVERS:
            message = f"Docker logs to {daemon.log_driver}, which has no limits of this kind"
            raise JetprovError(message, "Leave 'log_max_size' out for this board.")
        if lost := [name for name, vanishes in daemon.running.items() if vanishes]:
            raise JetprovError(
                f"restarting Docker would remove {', '.join(lost)}, which was started with --rm",
                "Stop it, or the service that runs it, before this task, and start it after.",
            )
        if move is None:
            return
        old, new = f"{daemon.root}/", f"{posixpath.normpath(wanted.data_root or '')}/".replace("//", "/")
        if old.startswith(new) or new.startswith(old):
            raise JetprovError(f"one of {old} and {new} is inside the other", "Choose another 'data_root'.")
        if move.is_occupied and move.has_data:
            raise JetprovError(
                f"{new} is not empty, and Docker has images, containers or volumes in {old}",
                "One would hide the other. Give an empty folder, or move what is there away.",
            )
        if not move.is_occupied and move.size > move.free:
            raise JetprovError(
                f"Docker's data takes {move.size >> 20} MiB, and {new} has {move.free >> 20} MiB free"
            )


def _shown(key: str, value: Any) -> object:
    """Without the options of other runtimes and of log drivers, which may hold tokens."""
    if key == "runtimes":
        return sorted(value or ())
    if key == "log-opts":
        return {name: one for name, one in (value or {}).items() if name.startswith("max-")}
    return value
