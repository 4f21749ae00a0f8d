"""`docker_container`: one container."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jetprov.errors import JetprovError
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation, Sources
from jetprov.modules.docker import _images
from jetprov.modules.docker._calls import step, survey
from jetprov.modules.docker._container_arguments import ContainerArguments
from jetprov.modules.docker._container_options import variables_in
from jetprov.modules.docker._container_spec import Spec
from jetprov.modules.docker._containers import Container, Deployment, Found, containers_left
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Outcome, ReadText
from jetprov.remote.steps import Run, Step


@dataclass(frozen=True)
class _State:
    found: Found
    spec: Spec
    pulls: list[Run]

    @property
    def container(self) -> Container | None:
        return next(iter(self.found.containers), None)


class DockerContainer(Module[ContainerArguments, _State]):
    """Creates, replaces, starts, stops or removes a container. Its image is fetched before it stops."""

    name = "docker_container"
    Arguments = ContainerArguments
    reads_ahead = False

    def __init__(self, arguments: ContainerArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._resolver = _images.Resolver(sources)

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted = self.arguments
        creates = wanted.state != "absent" and not situation.restoring
        image = wanted.image if creates else None
        env_file = board.ask(ReadText(wanted.env_file)) if wanted.env_file and creates else None
        found = self._resolver.observe(
            lambda digests: survey(
                board, situation, Found, "container", wanted.name, image, wanted.pull, digests
            ),
            lambda found: found.images,
        )
        if env_file and env_file.value is None:
            raise MissingPrerequisite(f"the board has no file {wanted.env_file}")
        spec = Spec(wanted, variables_in((env_file and env_file.value) or ""))
        return _State(found, spec, _images.pulling(found.images, situation))

    def diff(self, state: _State, situation: Situation) -> Change:
        wanted, old = self.arguments, state.container
        spare_name = f"{wanted.name}-jetprov-{secrets.token_hex(4)}"
        deployment = Deployment(state.found, {"names": [wanted.name, spare_name]}, situation)
        if situation.restoring:
            return deployment.after_an_undo()
        was = "absent" if old is None else "started" if old.state.running else "stopped"
        goal = {"healthy": "started", "present": "started" if was == "started" else "stopped"}.get(
            wanted.state, wanted.state
        )
        if old is None and not wanted.image and wanted.state != "absent":
            raise MissingPrerequisite(
                f"the board has no container {wanted.name}", "Give 'image' to create it."
            )
        before: dict[str, object] = {"container": wanted.name, "state": was}
        after: dict[str, object] = {"container": wanted.name, "state": goal}
        differences = self._differences(state)
        for option, (has, needs) in differences.items():
            before[option], after[option] = has, needs
        if state.pulls:
            return _images.to_be_fetched(before, after, state.pulls, _images.versions(state.found.images))

        replaces = goal != "absent" and (old is None or bool(differences) or wanted.recreate)
        steps = [self._replacing(state, situation, spare_name)] if replaces else []
        if goal == "started" and (replaces or was != goal):
            steps.append(deployment.acting("start", [wanted.name]))
        elif goal == "started" and wanted.restart:
            after["state"] = "restarted"
            steps.append(deployment.acting("restart", [wanted.name]))
        elif was != goal and not replaces:
            steps.append(deployment.acting("remove" if goal == "absent" else "stop", [wanted.name]))
        if steps and wanted.state == "healthy":
            patience = wanted.name, wanted.healthy_wait_timeout
            steps.append(step(situation, "waiting for its health", "docker_changes.await_health", *patience))
        health = (old.inspection["State"].get("Health") or {}).get("Status") if old else None
        if not steps and wanted.state == "healthy" and health == "unhealthy":
            raise JetprovError(
                f"{wanted.name} is unhealthy", f"See 'docker logs {wanted.name}' on the board."
            )
        existing = state.found.containers
        return deployment.change(
            Change(before, after, steps, result={"container": old.inspection} if old else {}),
            replaced=existing if replaces or goal == "absent" else [],
            stopped=existing if goal != "started" else [],
        )

    def _differences(self, state: _State) -> dict[str, tuple[object, object]]:
        old, found = state.container, {}
        image = next(iter(state.found.images), None)
        if image:
            _images.require_obtainable(image)
            if old is None or (image.target != old.image and self.arguments.comparison("image") != "ignore"):
                found["image"] = (
                    old and f"{old.config.get('Image')} ({_images.short(old.image)})",
                    f"{image.reference} ({_images.short(image.version)})",
                )
        if old is None or self.arguments.state == "absent":
            return dict(found)
        return {**found, **state.spec.differences(old, image.environment if image else ())}

    def _replacing(self, state: _State, situation: Situation, spare_name: str) -> Step:
        name, image = self.arguments.name, self.arguments.image
        if image is None:
            raise JetprovError(
                f"{name} would have to be created again, and the task has no 'image'",
                "Give the image and every other setting: a new container has only what the task declares.",
            )
        making = name, spare_name, state.spec.body(image), state.spec.networks
        return step(situation, f"creating {name}", "docker_changes.replace", *making)

    def procure(self, state: _State, workshop: BuildContext) -> None:
        _images.pull(state.pulls, workshop)

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        return {"container": next(iter(containers_left(outcomes)), {})}

    def prove(self, board: Reader, state: _State) -> None:
        if left := self._differences(state):
            raise JetprovError(
                f"the change was applied, but the container still differs in {', '.join(left)}",
                "Docker may not support that on this board. Leave it out, or 'ignore' it in 'comparisons'.",
            )
