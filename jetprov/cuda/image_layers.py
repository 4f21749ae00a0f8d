"""The files of a container image in an archive, as a container would see them."""

import json
import posixpath
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from jetprov.cuda.archives import Member, open_layer
from jetprov.errors import JetprovError

_REMOVED, _EMPTIED = ".wh.", ".wh..wh..opq"
_LARGEST_MANIFEST = 1 << 20


def image_members(path: Path) -> Iterator[Member] | None:
    """None unless `docker save` wrote the archive. If it has several images, names begin with the tag."""
    try:
        with tarfile.open(path) as tar:
            # Other archives are not read to their end for this.
            if not _is_of_an_image(tar.next()):
                return None
            manifest = _content(tar, "manifest.json").read(_LARGEST_MANIFEST)
        images = [
            ((one["RepoTags"] or [one["Config"]])[0], list(one["Layers"])) for one in json.loads(manifest)
        ]
    except (tarfile.TarError, EOFError, KeyError, TypeError, ValueError):
        return None
    return _members(path, images)


def _is_of_an_image(first: tarfile.TarInfo | None) -> bool:
    top = posixpath.normpath(first.name).partition("/")[0].partition(".")[0] if first else "-"
    return (
        top in ("", "blobs", "index", "manifest", "oci-layout", "repositories")
        or len(top.split(":")[-1]) == 64
    )


def _content(tar: tarfile.TarFile, name: str) -> IO[bytes]:
    if (content := tar.extractfile(name)) is None:
        raise KeyError(name)
    return content


def _members(path: Path, images: list[tuple[str, list[str]]]) -> Iterator[Member]:
    try:
        with tarfile.open(path) as tar:
            for tag, layers in images:
                # Top first, so that what a later layer replaced or removed is known by then.
                hidden: set[str] = set()
                for layer in reversed(layers):
                    with open_layer(_content(tar, layer), path) as members:
                        yield from _visible(members, hidden, f"{tag}!" if len(images) > 1 else "")
    except (tarfile.TarError, EOFError, KeyError) as error:
        raise JetprovError(f"cannot unpack {path}: {error}", "Save the image again.") from None


def _visible(members: Iterator[Member], hidden: set[str], prefix: str) -> Iterator[Member]:
    covered = set()
    for member in members:
        path = posixpath.normpath(f"/{member.name}")
        folder, name = posixpath.split(path)
        covered.add(folder if name == _EMPTIED else posixpath.join(folder, name.removeprefix(_REMOVED)))
        if not name.startswith(_REMOVED) and hidden.isdisjoint(map(str, (path, *Path(path).parents))):
            yield Member(prefix + path, member.content)
    hidden |= covered
