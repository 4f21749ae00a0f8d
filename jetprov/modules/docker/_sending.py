"""Sends a board those layers of an image that it lacks."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from pydantic import BaseModel

from jetprov.errors import JetprovError
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Situation
from jetprov.modules.docker._calls import step, survey
from jetprov.modules.docker._packed import Packed
from jetprov.remote.content import Content
from jetprov.remote.steps import Run, Write

_STAGING = "~/.cache/jetprov/layers"
# What stays free, so that the board can still log and boot.
_RESERVE = 256 << 20


class _Store(BaseModel):
    # By image.
    layers: dict[str, list[str]]
    in_containerd: bool
    staging: str
    # What an interrupted run has sent.
    staged: list[str]
    free_in_docker: int
    free_in_staging: int


@dataclass(frozen=True)
class Needs:
    # Docker reuses a layer only on top of the same layers. These are the others.
    new: list[str]
    # Those of them that other images of the board have, by image.
    donors: dict[str, list[str]]
    missing: list[str]


def needs_of(layers: Sequence[str], held: Mapping[str, Sequence[str]]) -> Needs:
    shared = [
        len(list(takewhile(lambda pair: pair[0] == pair[1], zip(layers, own, strict=False))))
        for own in held.values()
    ]
    new = list(dict.fromkeys(layers[max(shared, default=0) :]))
    missing, donors = set(new), {}
    for image in sorted(held, key=lambda image: -len(missing.intersection(held[image]))):
        if given := missing.intersection(held[image]):
            donors[image] = sorted(given)
            missing -= given
    return Needs(new, donors, [layer for layer in new if layer in missing])


def send(image: Packed, cache: Path, workshop: BuildContext, situation: Situation) -> None:
    store = survey(workshop.reader, situation, _Store, "store", _STAGING)
    if store.in_containerd:
        raise JetprovError(
            "this Docker keeps its images in containerd, which takes no single layers",
            "Copy the archive to the board, and use 'source: load'.",
        )
    held = {name: [layer.removeprefix("sha256:") for layer in own] for name, own in store.layers.items()}
    needs = needs_of(image.layers, held)
    workshop.doing(f"preparing {image.reference}")
    with workshop.turns.take(("image", image.id)):
        layers = {name: image.layer(name, cache) for name in needs.new}
    sent = {name: layers[name].path for name in needs.missing if name not in store.staged}
    borrowed = sum(layers[name].unpacked for name in needs.new if name not in needs.missing)
    staged = borrowed + sum(layers[name].path.stat().st_size for name in needs.missing)
    # Docker keeps a copy of the archive while it unpacks it.
    _require_room(image, store, staged, staged + sum(layer.unpacked for layer in layers.values()))
    loading = store.staging, base64.b64encode(image.config).decode(), image.layers, needs.donors
    workshop.perform(
        [
            Run(["mkdir", "-p", "-m", "700", "--", store.staging]),
            *(Write(f"{store.staging}/{name}", Content.of_file(path)) for name, path in sent.items()),
            step(situation, f"loading {image.reference}", "docker_load.load", *loading),
        ]
    )


def _require_room(image: Packed, store: _Store, in_staging: int, in_docker: int) -> None:
    """Each layer leaves the staging folder as Docker takes it in."""
    places = {
        store.staging: (store.free_in_staging, in_staging),
        "Docker's data root": (store.free_in_docker, in_docker),
    }
    for place, (free, needed) in reversed(places.items()):
        if needed + _RESERVE > free:
            mebibytes = (needed + _RESERVE) >> 20
            raise JetprovError(
                f"{image.reference} needs {mebibytes} MiB in {place}, and {free >> 20} MiB are free",
                "Free some space, as with 'docker image prune', or set 'data_root' in jetson_docker.",
            )
