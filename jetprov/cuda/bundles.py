"""Bundles: a warm ComputeCache in one zip file, with the GPU and the driver build that it is good for."""

import hashlib
import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from jetprov.cuda import archives
from jetprov.cuda.compute_cache import INDEX, LARGEST_LIMIT, key_hash
from jetprov.cuda.drivers import Driver
from jetprov.errors import JetprovError
from jetprov.files import replacing

FORMAT = 1
SUFFIX = ".zip"
_MANIFEST = "bundle.json"
_LARGEST_MANIFEST = 16 << 20
_REMEDY = "Copy it again, or make a new one with 'jetprov cache capture'."


class _Manifest(BaseModel):
    format: int
    driver: Driver
    # Checksums, by path within the cache.
    files: dict[str, str]


@dataclass(frozen=True)
class Bundle:
    driver: Driver
    # The entries and the index as the driver wrote them.
    files: Mapping[str, bytes]

    def save(self, path: Path) -> None:
        sums = {name: hashlib.sha256(data).hexdigest() for name, data in self.files.items()}
        manifest = _Manifest(format=FORMAT, driver=self.driver, files=sums).model_dump_json(indent=2)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as aside, zipfile.ZipFile(aside, "w") as archive:
                # With no dates, the same cache gives the same file.
                for name, data in [(_MANIFEST, manifest.encode()), *sorted(self.files.items())]:
                    archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        except OSError as error:
            raise JetprovError(f"cannot write {path}: {error.strerror}") from None


def is_cache_file(name: str) -> bool:
    return name == INDEX or key_hash(name) is not None


def load(path: Path) -> Bundle:
    if path.exists() and not path.is_file():
        raise JetprovError(f"{path} is not a cache bundle: it is not a file")
    files, room = {}, LARGEST_LIMIT
    with archives.open_archive(path) as members:
        manifest = _manifest(path, next(members, None))
        for member in members:
            if not member.content or not is_cache_file(member.name):
                raise JetprovError(f"{path} holds {member.name!r}, which is no part of a cache", _REMEDY)
            files[member.name] = member.content.read()
            room -= len(files[member.name])
            if room < 0:
                raise JetprovError(f"{path} holds more than 4 GiB, the most that a driver keeps")
    if {name: hashlib.sha256(data).hexdigest() for name, data in files.items()} != manifest.files:
        raise JetprovError(f"{path} is damaged: its files do not match its checksums", _REMEDY)
    return Bundle(manifest.driver, files)


def _manifest(path: Path, first: archives.Member | None) -> _Manifest:
    if not first or first.name != _MANIFEST or not first.content:
        raise JetprovError(f"{path} is not a cache bundle: it does not begin with {_MANIFEST}", _REMEDY)
    written = json.loads(first.content.read(_LARGEST_MANIFEST))
    if isinstance(written, dict) and written.get("format", FORMAT) != FORMAT:
        raise JetprovError(
            f"{path} has bundle format {written['format']!r}, and this jetprov reads {FORMAT}",
            "Upgrade jetprov.",
        )
    try:
        return _Manifest.model_validate(written)
    except ValidationError:
        raise JetprovError(f"{path} is damaged: its {_MANIFEST} is incomplete", _REMEDY) from None
