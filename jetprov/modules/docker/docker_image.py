"""`docker_image`: an image, from a registry, an archive or the controller."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, model_validator

from jetprov.argument_types import AbsolutePath, AnyPath, ImageName
from jetprov.errors import InputError, JetprovError
from jetprov.facts.onboard.docker_api import full_name, split_reference
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Change, Module, Situation, Sources
from jetprov.modules.docker import _images
from jetprov.modules.docker._calls import step, survey
from jetprov.modules.docker._images import Image
from jetprov.modules.docker._packed import Packed, contents_of, from_archive
from jetprov.modules.docker._registry import Registry
from jetprov.modules.docker._sending import send
from jetprov.modules.docker.docker_login import secret
from jetprov.parsing.arguments import Arguments, Word
from jetprov.remote.reader import Reader
from jetprov.remote.reads import SLOW_SECONDS, Query
from jetprov.remote.steps import Run, Step, Unless

_NEEDED_BY = {"load_path": "load", "src": "archive"}


class ImageArguments(Arguments):
    name: ImageName = Field(description="The image, with or without a tag or digest.")
    tag: Word = Field("latest", pattern=r"^\w[\w.-]{0,127}$", description="For a `name` that has none.")
    source: Literal["pull", "local", "load", "archive", "controller"] | None = Field(
        None,
        description="The board pulls it, has it, or loads `load_path`. "
        "Or the controller sends it, from the archive `src` or from the registry.",
    )
    force_source: bool = Field(False, description="Look for a newer image even if the board has that tag.")
    load_path: AbsolutePath | None = Field(None, description="An archive of `docker save`, on the board.")
    src: AnyPath | None = Field(None, description="An archive of `docker save`, on the controller.")
    registry_username: Word | None = Field(None, description="For `source: controller`.")
    registry_password: Annotated[Word, AfterValidator(secret)] | None = Field(
        None, description="By default, what `docker login` has stored on the controller."
    )
    repository: ImageName | None = Field(None, description="Another name to give it.")
    force_tag: bool = Field(False, description="Take `repository` away from another image.")
    state: Literal["present", "absent"] = Field(
        "present", description="`absent` removes the tag. The next `apply` frees the space."
    )
    force_absent: bool = Field(False, description="Free the space at once, which cannot be undone.")

    @model_validator(mode="after")
    def _is_consistent(self) -> "ImageArguments":
        if self.state == "present" and self.source is None:
            raise ValueError("give 'source', such as 'source: pull'")
        for argument, source in _NEEDED_BY.items():
            if self.state == "present" and (getattr(self, argument) is None) == (self.source == source):
                raise ValueError(f"'{argument}' and 'source: {source}' need each other")
        if (self.registry_username is None) != (self.registry_password is None):
            raise ValueError("'registry_username' and 'registry_password' need each other")
        if self.registry_username and self.source != "controller":
            raise ValueError("only 'source: controller' takes a login; log a board in with 'docker_login'")
        if "@" in self.name and self.source in ("load", "archive", "controller"):
            raise ValueError("Docker knows an image by its digest only if it has pulled it; give a tag")
        if "@" in (self.repository or ""):
            raise ValueError("'repository' takes a tag, not a digest")
        return self

    def tagged(self, name: str) -> str:
        return name if split_reference(name)[0] != name else f"{name}:{self.tag}"


class _Tags(BaseModel):
    ids: dict[str, str | None]
    processor: str


class _Users(BaseModel):
    id: str | None
    tags: list[str]
    containers: list[str]


class _Archived(BaseModel):
    id: str
    tags: list[str]
    processor: str


@dataclass(frozen=True)
class _Present:
    # The first is the task's own. Each other is a tag that changes with it.
    images: list[Image]
    # What brings the image to the board without moving a tag, while it is not there.
    fetch: Callable[[BuildContext], None] | None = None
    steps: list[Run] = field(default_factory=list)
    version: str | None = None


class DockerImage(Module[ImageArguments, _Present | _Users]):
    """Gives a board an image, or takes it away. The controller sends only the layers that the board lacks."""

    name = "docker_image"
    Arguments = ImageArguments
    reads_ahead = False

    def __init__(self, arguments: ImageArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._reference = arguments.tagged(arguments.name)
        self._resolver = _images.Resolver(sources)
        self._from_registries = sources.resolved.setdefault("images of the controller", {})
        self._cache = sources.cache_dir / "layers"
        self._archived: Packed | None = None
        if arguments.src and arguments.state == "present":
            path = sources.find("src", arguments.src, "files")
            try:
                self._archived = from_archive(path, sources.files.once(contents_of, path), self._reference)
            except ValueError as error:
                raise InputError(
                    str(error), sources.origin_of("src"), "Make it with 'docker save'."
                ) from None

    def preparation(self, situation: Situation) -> list[Step]:
        """Lets go of what an earlier run has kept for the undo of this removal."""
        if self.arguments.state == "present" or situation.restoring:
            return []
        holder = _images.holder_of(self._reference)
        unheld = (
            'systemctl -q is-active docker && docker image inspect "$1" >/dev/null 2>&1 && exit 1; exit 0'
        )
        release = f'({unheld}) || docker rmi "$1"'
        argv = ["sh", holder]
        removal = Run(
            ["sh", "-c", release, *argv], SLOW_SECONDS, environment=situation.environment, check=False
        )
        return [Unless(removal, Query(["sh", "-c", unheld, *argv], environment=situation.environment))]

    def observe(self, board: Reader, situation: Situation) -> _Present | _Users:
        wanted = self.arguments
        if wanted.state == "absent":
            return survey(board, situation, _Users, "users", self._reference)
        if situation.restoring:
            return _Present([])
        state = (self._pulled if wanted.source in ("pull", "local") else self._given)(board, situation)
        if wanted.repository:
            other = wanted.tagged(wanted.repository)
            current = survey(board, situation, _Tags, "tags", [other]).ids[other]
            if current is None or wanted.force_tag:
                state.images.append(Image(reference=other, current=current, target=state.images[0].target))
        return state

    def _pulled(self, board: Reader, situation: Situation) -> _Present:
        pull = (
            "never"
            if self.arguments.source == "local"
            else "always"
            if self.arguments.force_source
            else "missing"
        )
        image = self._resolver.observe(
            lambda digests: survey(board, situation, Image, "image", self._reference, pull, digests),
            lambda image: [image],
        )
        _images.require_obtainable(image)
        pulls = _images.pulling([image], situation)
        return _Present([image], partial(_images.pull, pulls) if pulls else None, version=image.version)

    def _given(self, board: Reader, situation: Situation) -> _Present:
        wanted, reference = self.arguments, self._reference
        found = survey(board, situation, _Tags, "tags", [reference])
        current = found.ids[reference]
        if current and not wanted.force_source and not self._archived:
            return _Present([Image(reference=reference, current=current, target=current)], version=current)
        if wanted.load_path:
            return self._loaded(board, situation, wanted.load_path, found.processor)
        packed = self._archived or self._from_registry(found.processor)
        _images.require_processor(reference, [packed.processor], found.processor)
        target = (
            current
            if current == packed.id
            else survey(board, situation, _Tags, "tags", [packed.id]).ids[packed.id]
        )
        fetch = None if target else lambda workshop: send(packed, self._cache, workshop, situation)
        return _Present(
            [Image(reference=reference, current=current, target=target)], fetch, version=packed.id
        )

    def _from_registry(self, processor: str) -> Packed:
        wanted, known = self.arguments, self._from_registries
        login = {"username": wanted.registry_username or "", "password": wanted.registry_password or ""}
        registry = Registry(self._reference, login if wanted.registry_password else {})
        digest = known.get(self._reference) or known.setdefault(self._reference, registry.digest())
        packed: Packed = known.get((digest, processor)) or known.setdefault(
            (digest, processor), registry.image(digest, processor)
        )
        return packed

    def _loaded(self, board: Reader, situation: Situation, path: str, processor: str) -> _Present:
        """`docker load` sets every tag of the archive, so it is part of the change."""
        contents = survey(board, situation, list[_Archived], "archive", path)
        targets = {tag: one for one in contents for tag in one.tags}
        own = [tag for tag in targets if full_name(tag) == full_name(self._reference)]
        if not own:
            raise JetprovError(
                f"{path} does not have {self._reference}; it has {', '.join(targets) or 'no tag'}"
            )
        _images.require_processor(self._reference, [targets[own[0]].processor], processor)
        current = survey(board, situation, _Tags, "tags", list(targets)).ids
        images = [
            Image(reference=tag, current=current[tag], target=targets[tag].id)
            for tag in {own[0]: 0, **targets}
        ]
        load = Run(["docker", "load", "--input", path], SLOW_SECONDS, environment=situation.environment)
        return _Present(images, None, [load] if _images.moved_tags(images) else [], images[0].target)

    def diff(self, state: _Present | _Users, situation: Situation) -> Change:
        if situation.restoring:
            return Change()
        if isinstance(state, _Users):
            return self._removal(state, situation)
        before = {image.reference: _images.short(image.current) for image in state.images}
        after = {image.reference: _images.short(image.target or state.version) for image in state.images}
        resolved = {self._reference: state.version or ""}
        if state.fetch:
            return _images.to_be_fetched(before, after, [Run(["docker", "pull", self._reference])], resolved)
        result = {"image": {"Id": state.images[0].target}}
        if not (moved := _images.moved_tags(state.images)):
            return Change(before, after, result=result)
        tags = _images.tags_to_set(moved)
        undo = step(situation, "restoring tags", "docker_changes.restore_tags", moved)
        return Change(
            before,
            after,
            [*state.steps, step(situation, "tagging images", "docker_changes.tag", tags)],
            [undo, *_images.releasing(tags, situation)],
            makes_stale=True,
            resolved=resolved,
            result=result,
        )

    def _removal(self, state: _Users, situation: Situation) -> Change:
        reference = self._reference
        if state.id is None:
            return Change()
        if state.containers and len(state.tags) < 2:
            raise JetprovError(
                f"{reference} is used by {', '.join(state.containers)}",
                "Remove or replace the container first.",
            )
        shown = {reference: _images.short(state.id)}, {reference: None}
        removal = Run(["docker", "rmi", "--", reference], SLOW_SECONDS, environment=situation.environment)
        # Only a pull gives an image its digest back.
        if self.arguments.force_absent or ":" in split_reference(reference)[1]:
            return Change(*shown, [removal], if_not_undoable="Pull or send the image again.")
        hold = step(
            situation, "tagging images", "docker_changes.tag", {_images.holder_of(reference): state.id}
        )
        undo = step(situation, "restoring tags", "docker_changes.restore_tags", {reference: (state.id, None)})
        return Change(
            *shown, [hold, removal], [undo, *_images.releasing([_images.holder_of(reference)], situation)]
        )

    def procure(self, state: _Present | _Users, workshop: BuildContext) -> None:
        if isinstance(state, _Present) and state.fetch:
            state.fetch(workshop)
