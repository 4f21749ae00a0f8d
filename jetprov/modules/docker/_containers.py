"""What `docker_container` and `docker_compose_v2` share: containers as found, and the way back to them."""

import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_pascal

from jetprov.modules.contract import Change, Situation
from jetprov.modules.docker._calls import DockerCall, step
from jetprov.modules.docker._images import Image, holder_of, moved_tags, releasing, tags_to_set, versions
from jetprov.remote.reads import Outcome
from jetprov.remote.steps import Step


class _Inspected(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal, extra="allow", frozen=True)


class State(_Inspected):
    running: bool
    started_at: str
    status: str
    exit_code: int


class Container(_Inspected):
    """As `docker inspect` gives it."""

    id: str
    path_name: str = Field(alias="Name")
    image: str
    state: State
    config: dict[str, Any] = Field(repr=False)
    host_config: dict[str, Any]
    network_settings: dict[str, Any]
    mounts: list[dict[str, Any]]

    @property
    def name(self) -> str:
        return self.path_name.removeprefix("/")

    @property
    def inspection(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True)

    def label(self, name: str) -> str:
        return str((self.config.get("Labels") or {}).get(name, ""))


class Found(BaseModel, frozen=True):
    containers: list[Container] = []
    networks: list[dict[str, Any]] = []
    images: list[Image] = []


@dataclass(frozen=True)
class Deployment:
    found: Found
    # What `docker_changes.selected` takes.
    subject: Mapping[str, object]
    situation: Situation

    def change(
        self, change: Change, *, replaced: Sequence[Container], stopped: Sequence[Container]
    ) -> Change:
        """Adds the tags, the undo and the notes for the engine to the steps that change containers."""
        situation, containers = self.situation, self.found.containers
        moved = moved_tags(self.found.images)
        tags = {holder_of(one.name): one.image for one in replaced} | tags_to_set(moved)
        tagging = [step(situation, "tagging images", "docker_changes.tag", tags)] if tags else []
        if not change.steps and not moved:
            return change
        token = f"{time.time_ns()}-{secrets.token_hex(4)}"
        before = {one.name: [one.id, one.state.running, one.state.started_at] for one in containers}
        noting = step(situation, "noting the change", "docker_changes.note", token, self.subject, before)
        snapshot = {"containers": [one.inspection for one in containers], "networks": self.found.networks}
        undo = step(
            situation, "restoring containers", "docker_changes.restore", token, self.subject, snapshot, moved
        )
        # Files of the board that they mount may be put back only after they have started.
        readers = [one.name for one in containers if one.state.running and one.mounts]
        again = step(situation, "restarting containers", "docker_changes.restart_touched", token, readers)
        in_use = {one.image for one in containers}
        return replace(
            change,
            steps=[*tagging, *change.steps, noting],
            undo=[undo, *releasing(tags, situation)],
            after_undo=[again] if readers else [],
            # A container may have done its work, or crashed, by the time that anyone looks.
            converges=False,
            resolved=versions(self.found.images),
            makes_stale=any(image.target not in in_use for image in self.found.images),
            stopped_units=[one.name for one in stopped],
        )

    def after_an_undo(self) -> Change:
        """A handler then only makes the containers read the files that are back."""
        running = [one.name for one in self.found.containers if one.state.running]
        if not running or self.situation.starts_nothing:
            return Change()
        return Change(steps=[self.acting("restart", running)], undo=[], converges=False)

    def acting(self, verb: str, names: Sequence[str]) -> Step:
        return step(self.situation, f"docker {verb} {' '.join(names)}", "docker_changes.act", verb, names)


def containers_left(outcomes: Sequence[Outcome]) -> Any:
    """From the last step of `Deployment.change`."""
    return DockerCall("docker_changes.note", (), "read the containers").answer(outcomes[-1]) or []
