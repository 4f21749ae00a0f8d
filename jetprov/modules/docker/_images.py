"""From a tag to the image that it is to name: the same one on every board of a run."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from pydantic import BaseModel, Field

from jetprov.errors import JetprovError
from jetprov.facts.onboard.docker_api import split_reference
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Change, MissingPrerequisite, Situation, Sources
from jetprov.modules.docker._calls import step
from jetprov.modules.util.board_scripts import LONGEST_SECONDS
from jetprov.remote.steps import Run

T = TypeVar("T")

_LOGIN_WORDS = re.compile(r"unauthorized|denied|authentication|credentials|forbidden", re.I)
_LONGEST_TAG = 128
_HOLDERS = "jetprov-former:"


class Image(BaseModel, frozen=True):
    reference: str
    # The id that the reference has on the board, and the one that it is to have. None: not on the board.
    current: str | None
    target: str | None
    # From the registry, when that had to be asked.
    digest: str | None = Field(None, pattern=r"^sha256:[0-9a-f]{64}$")
    refusal: str = ""
    processors: list[str] = []
    # The board's.
    processor: str = ""
    # The target's own.
    environment: list[str] = Field([], repr=False)

    @property
    def version(self) -> str | None:
        """What the reference has been resolved to."""
        return self.digest or self.target


def require_processor(reference: str, offered: Sequence[str], processor: str) -> None:
    if offered and processor not in offered:
        raise JetprovError(
            f"{reference} is built for {', '.join(offered)}, and the board's processor is {processor}",
            f"Build the image with --platform linux/{processor}.",
        )


def require_obtainable(image: Image) -> None:
    if image.refusal:
        remedy = "Check the image's name, and that the board can reach its registry."
        if _LOGIN_WORDS.search(image.refusal):
            remedy = "Check the image's name, and log in first with 'docker_login'."
        raise MissingPrerequisite(f"the registry does not give {image.reference} ({image.refusal})", remedy)
    if not image.version:
        remedy = "Put it there first, with 'docker_image'."
        raise MissingPrerequisite(f"the board has no image {image.reference}", remedy)
    require_processor(image.reference, image.processors, image.processor)


class Resolver:
    """The first board that asks a registry decides for all, however the tag moves afterwards."""

    def __init__(self, sources: Sources) -> None:
        self._digests = sources.resolved.setdefault("image digests", {})

    def observe(self, look: Callable[[Mapping[str, str]], T], images: Callable[[T], Iterable[Image]]) -> T:
        found = look(dict(self._digests))
        resolved = [(one.reference, one.digest) for one in images(found) if one.digest and not _is_alien(one)]
        agreed = [self._digests.setdefault(reference, digest) == digest for reference, digest in resolved]
        return found if all(agreed) else look(dict(self._digests))


def _is_alien(image: Image) -> bool:
    """Each board must hear that from the registry itself."""
    return bool(image.processors) and image.processor not in image.processors


def pulling(images: Iterable[Image], situation: Situation) -> list[Run]:
    """By digest, which moves no tag. So nothing on the board uses the image yet."""
    return [
        Run(
            ["docker", "pull", "--", f"{split_reference(image.reference)[0]}@{image.digest}"],
            situation.timeout or LONGEST_SECONDS,
            environment=situation.environment,
            label=f"pulling {image.reference}",
        )
        for image in images
        if not image.target
    ]


def versions(images: Iterable[Image]) -> dict[str, str]:
    return {image.reference: image.version for image in images if image.version}


def to_be_fetched(
    before: Mapping[str, object],
    after: Mapping[str, object],
    steps: Sequence[Run],
    resolved: Mapping[str, str],
) -> Change:
    return Change(
        before,
        after,
        steps,
        [],
        message="to be fetched",
        needs_procuring=True,
        makes_stale=True,
        resolved=resolved,
    )


def pull(steps: Sequence[Run], workshop: BuildContext) -> None:
    for one in steps:
        workshop.doing(one.label or "")
        workshop.perform([one])


def moved_tags(images: Iterable[Image]) -> dict[str, tuple[str | None, str | None]]:
    """Each with the image that it names now, and the one that it will name."""
    return {one.reference: (one.current, one.target) for one in images if one.current != one.target}


def holder_of(subject: str) -> str:
    """The tag that keeps the former image of a container or a tag from `docker image prune`."""
    name = re.sub(r"[^\w.-]", "_", subject, flags=re.ASCII)
    if len(name) > _LONGEST_TAG:
        name = hashlib.sha256(subject.encode()).hexdigest()
    return _HOLDERS + name


def tags_to_set(moved: Mapping[str, tuple[str | None, str | None]]) -> dict[str, str]:
    holders = {holder_of(reference): former for reference, (former, _) in moved.items() if former}
    return holders | {reference: new for reference, (_, new) in moved.items() if new}


def releasing(tags: Iterable[str], situation: Situation) -> list[Run]:
    """The end of an undo: the former images among these are in use again."""
    holders = [tag for tag in tags if tag.startswith(_HOLDERS)]
    return [step(situation, "removing tags", "docker_changes.release", holders)] if holders else []


def short(image: str | None) -> str | None:
    return image and image.removeprefix("sha256:")[:12]
