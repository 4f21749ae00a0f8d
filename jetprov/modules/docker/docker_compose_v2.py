"""`docker_compose_v2`: a Compose project."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, model_validator

from jetprov.argument_types import AbsolutePath, AnyPath
from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation, Sources
from jetprov.modules.docker import _images
from jetprov.modules.docker._calls import survey
from jetprov.modules.docker._containers import Container, Deployment, Found, containers_left
from jetprov.modules.onboard.docker_changes import ORIGIN
from jetprov.parsing.arguments import Arguments, OneOrMany, Word
from jetprov.remote.reader import Reader
from jetprov.remote.reads import SLOW_SECONDS, Outcome
from jetprov.remote.steps import Run

_SERVICE = "com.docker.compose.service"
_Name = Annotated[Word, Field(pattern=r"^[a-zA-Z0-9_][\w.-]*$")]
_EVENT = re.compile(r"(?:Container|DRY-RUN MODE -) +(\S+) +(\w+) *$", re.M)
_UNCHANGED = ("Running", "Waiting", "Healthy", "Exited", "Created", "Stopped")
_CHANGED = ("Creating", "Recreate", "Recreated", "Stopping", "Removing", "Removed")


class ComposeArguments(Arguments):
    project_src: AbsolutePath | None = Field(None, description="The project's folder, on the board.")
    definition: dict[str, Any] | None = Field(None, description="Instead: the Compose file's content.")
    project_name: Annotated[Word, Field(pattern=r"^[a-z0-9][a-z0-9_-]*$")] | None = Field(
        None, description="By default, the folder's name. `definition` needs it."
    )
    files: OneOrMany[AnyPath] = Field([], description="Compose files, relative to `project_src`.")
    env_files: OneOrMany[AnyPath] = Field([], description="Instead of `.env`, relative to `project_src`.")
    profiles: OneOrMany[_Name] = Field([], description="Profiles to turn on.")
    services: OneOrMany[_Name] = Field([], description="Only these, and those that they depend on.")
    state: Literal["present", "stopped", "restarted", "absent"] = Field(
        "present", description="`up`, `stop`, `restart` or `down`. `absent` keeps volumes and images."
    )
    pull: Literal["policy", "missing", "always", "never"] = Field(
        "policy", description="When to ask the registry. `policy` follows each service's `pull_policy`."
    )
    build: Literal["policy", "never"] = Field(
        "policy", description="`policy` builds an image that is missing."
    )
    recreate: Literal["auto", "always", "never"] = Field("auto", description="When to replace containers.")
    remove_orphans: bool = Field(
        False, description="Remove containers of services that are not in the files."
    )
    timeout: int | None = Field(None, ge=0, description="Seconds that a container gets to stop.")
    wait: bool = Field(False, description="After a change, wait until the services run or are healthy.")
    wait_timeout: int | None = Field(None, gt=0, description="The most seconds to wait.")

    @model_validator(mode="after")
    def _has_one_source(self) -> "ComposeArguments":
        if (self.project_src is None) == (self.definition is None):
            raise ValueError("give either 'project_src' or 'definition'")
        if self.definition is not None and (self.files or not self.project_name):
            raise ValueError("'definition' needs 'project_name', and takes no 'files'")
        return self


class _Service(BaseModel):
    image: str
    built: bool
    # Another service waits for it to end.
    runs_once: bool


class _Project(Found, frozen=True):
    invalid: str = ""
    name: str = ""
    services: dict[str, _Service] = Field({})
    # What a dry run of `create` printed. None while an image is missing.
    rehearsal: str | None = None


@dataclass(frozen=True)
class _State:
    project: _Project
    pulls: list[Run]


def outdated_in(rehearsal: str) -> set[str]:
    """The containers that Compose would create, replace or remove."""
    events = _EVENT.findall(rehearsal)
    lines = [line for line in rehearsal.splitlines() if " Container " in line and "level=" not in line]
    if any(word not in _UNCHANGED + _CHANGED for _, word in events) or not all(map(_EVENT.search, lines)):
        raise UnreadableOutput("Compose's dry run", rehearsal)
    return {re.sub(r"^[0-9a-f]{12}_", "", name) for name, word in events if word in _CHANGED}


class DockerCompose(Module[ComposeArguments, _State]):
    """Brings a Compose project up or down. Its images are fetched before anything stops."""

    name = "docker_compose_v2"
    Arguments = ComposeArguments
    reads_ahead = False

    def __init__(self, arguments: ComposeArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._resolver = _images.Resolver(sources)
        folder = arguments.project_src or "/"
        self._definition = (
            "" if arguments.definition is None else json.dumps(arguments.definition, default=str)
        )
        self._command = [
            *("docker", "compose", "--ansi=never", f"--project-directory={folder}"),
            *([f"--project-name={arguments.project_name}"] if arguments.project_name else []),
            *(["--file=-"] if self._definition else []),
            *(f"--file={posixpath.join(folder, name)}" for name in arguments.files),
            *(f"--env-file={posixpath.join(folder, name)}" for name in arguments.env_files),
            *(f"--profile={name}" for name in arguments.profiles),
        ]
        self._orphans = ["--remove-orphans"] * arguments.remove_orphans
        self._recreating = {"auto": [], "always": ["--force-recreate"], "never": ["--no-recreate"]}[
            arguments.recreate
        ]

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted = self.arguments
        creates = wanted.state in ("present", "stopped") and not situation.restoring
        wish = {
            "pull": wanted.pull if creates else None,
            "services": wanted.services,
            "flags": self._orphans + ["--no-recreate"] * (wanted.recreate == "never"),
        }
        asked = "project", self._command, self._definition, wish
        project = self._resolver.observe(
            lambda digests: survey(board, situation, _Project, *asked, digests), lambda found: found.images
        )
        if project.invalid:
            raise MissingPrerequisite(
                f"Compose cannot read the project ({project.invalid})",
                "Correct its files, or copy them first.",
            )
        pulls = []
        for image in project.images:
            builders = [
                name for name, one in project.services.items() if one.built and one.image == image.reference
            ]
            if builders and not image.target and wanted.build == "policy":
                pulls.append(self._compose(situation, "build", builders[0]))
            else:
                _images.require_obtainable(image)
                pulls += _images.pulling([image], situation)
        return _State(project, pulls)

    def diff(self, state: _State, situation: Situation) -> Change:
        wanted, project = self.arguments, state.project
        deployment = Deployment(project, {"project": project.name}, situation)
        if situation.restoring:
            return deployment.after_an_undo()
        own = [one for one in project.containers if one.label(_SERVICE) in project.services]
        orphans = [one for one in project.containers if one not in own and wanted.remove_orphans]
        outdated = self._outdated(project, own)
        before: dict[str, object] = {"project": project.name}
        after = dict(before)
        for name, service in project.services.items():
            containers = [one for one in own if one.label(_SERVICE) == name]
            if shown := self._shown(project, service, containers, outdated):
                before[name], after[name] = shown
        # Orphans, and the replicas of a service that has been scaled up.
        others = (
            outdated - {one.name for one in own} if wanted.state != "absent" else {o.name for o in orphans}
        )
        if others and (orphans or len(after) == 1):
            after["containers"] = sorted(others)
        if state.pulls:
            return _images.to_be_fetched(before, after, state.pulls, _images.versions(project.images))
        replaced = [one for one in own if one.name in outdated] + orphans
        return deployment.change(
            Change(before, after, self._steps(situation) if len(after) > 1 else [], result=_result(project)),
            replaced=own + orphans if wanted.state == "absent" else replaced,
            stopped=own + orphans
            if wanted.state in ("absent", "stopped")
            else self._leaving(replaced, project),
        )

    def _leaving(self, replaced: list[Container], project: _Project) -> list[Container]:
        """Those that are removed for good."""
        removed = re.findall(r"Container +(\S+) +Removed", project.rehearsal or "")
        return [one for one in replaced if one.name in removed or one.label(_SERVICE) not in project.services]

    def _outdated(self, project: _Project, own: list[Container]) -> set[str]:
        found = outdated_in(project.rehearsal or "")
        targets = {image.reference: image.target for image in project.images}
        for one in own if project.images and self.arguments.recreate != "never" else ():
            image = targets[project.services[one.label(_SERVICE)].image]
            if self.arguments.recreate == "always" or image != one.image:
                found.add(one.name)
        return found

    def _shown(
        self,
        project: _Project,
        service: _Service,
        containers: list[Container],
        outdated: set[str],
    ) -> tuple[str, str] | None:
        """A service before and after, if it changes."""
        state = self.arguments.state
        runs = [one.state.running for one in containers]
        was = (
            "absent"
            if not containers
            else "running"
            if all(runs)
            else containers[runs.index(False)].state.status
        )
        if state in ("absent", "restarted"):
            return (was, state) if containers else None
        goal = "running" if state == "present" else "stopped"
        is_new = not containers and (project.rehearsal is None or bool(outdated))
        if is_new or any(one.name in outdated for one in containers):
            image = next(image for image in project.images if image.reference == service.image)
            old = [f", {one.config.get('Image')} ({_images.short(one.image)})" for one in containers]
            return was + "".join(old[:1]), f"{goal} anew, {service.image} ({_images.short(image.version)})"
        # An undo brings such a container back, and does not run it a second time.
        is_done = service.runs_once and all(
            one.state.exit_code == 0 and (one.state.status == "exited" or one.label(ORIGIN))
            for one in containers
        )
        return (was, goal) if (any(runs) if goal == "stopped" else not (all(runs) or is_done)) else None

    def _steps(self, situation: Situation) -> list[Run]:
        wanted = self.arguments
        patience = [f"--timeout={wanted.timeout}"] if wanted.timeout is not None else []
        up = ["up", "--pull=never", "--no-build", *self._recreating, *self._orphans]
        waiting = ["--wait", *([f"--wait-timeout={wanted.wait_timeout}"] if wanted.wait_timeout else [])]
        commands = {
            "present": [[*up, "--detach", *(waiting if wanted.wait else [])]],
            "stopped": [[*up, "--no-start"], ["stop"]],
            "restarted": [["restart"]],
            "absent": [["down", *self._orphans]],
        }
        return [
            self._compose(situation, *words, *patience, *wanted.services) for words in commands[wanted.state]
        ]

    def _compose(self, situation: Situation, *words: str) -> Run:
        return Run(
            [*self._command, *words],
            situation.timeout or SLOW_SECONDS + (self.arguments.wait_timeout or 0),
            self._definition,
            "/",
            situation.environment,
            label=f"docker compose {words[0]}",
        )

    def procure(self, state: _State, workshop: BuildContext) -> None:
        _images.pull(state.pulls, workshop)

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        return _result(Found(containers=containers_left(outcomes)))

    def prove(self, board: Reader, state: _State) -> None:
        if left := outdated_in(state.project.rehearsal or ""):
            raise JetprovError(
                f"the change was applied, but Compose would still change {', '.join(sorted(left))}"
            )


def _result(found: Found) -> dict[str, object]:
    return {
        "containers": [
            {
                "ID": one.id,
                "Name": one.name,
                "Service": one.label(_SERVICE),
                "Image": one.config.get("Image"),
                "State": one.state.status,
                "ExitCode": one.state.exit_code,
            }
            for one in found.containers
        ]
    }
