"""An image that the controller can send: its configuration, and a way to each layer."""

import gzip
import hashlib
import io
import tarfile
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from http.client import HTTPException
from pathlib import Path
from typing import IO, Annotated, Any, cast

import zstandard
from pydantic import AliasPath, BaseModel, Field, ValidationError

from jetprov.errors import JetprovError
from jetprov.facts.onboard.docker_api import archived_images, full_name

Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]
Opener = Callable[[], AbstractContextManager[IO[bytes]]]

_CHUNK = 1 << 20
_SYMPTOMS = (OSError, EOFError, KeyError, zlib.error, tarfile.TarError, zstandard.ZstdError, HTTPException)


class _Config(BaseModel):
    architecture: str
    diff_ids: list[Digest] = Field(validation_alias=AliasPath("rootfs", "diff_ids"))


@dataclass(frozen=True)
class Layer:
    """Compressed, in the controller's cache."""

    path: Path
    unpacked: int


@dataclass(frozen=True)
class Packed:
    reference: str
    config: bytes
    openers: Sequence[Opener]

    @property
    def id(self) -> str:
        return f"sha256:{hashlib.sha256(self.config).hexdigest()}"

    @property
    def processor(self) -> str:
        return self._parsed.architecture

    @property
    def layers(self) -> list[str]:
        """The SHA-256 of each layer's tar file, from the bottom up."""
        return [digest.removeprefix("sha256:") for digest in self._parsed.diff_ids]

    @cached_property
    def _parsed(self) -> _Config:
        try:
            parsed = _Config.model_validate_json(self.config)
        except ValidationError:
            raise JetprovError(f"{self.reference} is no container image, or a damaged one") from None
        if len(parsed.diff_ids) != len(self.openers):
            raise JetprovError(f"{self.reference} is damaged: its manifest and its configuration differ")
        return parsed

    def layer(self, name: str, cache: Path) -> Layer:
        """Fetched once, checked, and compressed in the one way that every Docker reads."""
        for kept in cache.glob(f"{name}-*.gz"):
            return Layer(kept, int(kept.stem.partition("-")[2]))
        digest, size = hashlib.sha256(), 0
        try:
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            with (
                tempfile.TemporaryDirectory(dir=cache) as scratch,
                self.openers[self.layers.index(name)]() as raw,
            ):
                aside, plain = Path(scratch, "layer"), _decompressed(raw)
                with gzip.GzipFile(aside, "wb", compresslevel=6, mtime=0) as file:
                    while chunk := plain.read(_CHUNK):
                        digest.update(chunk)
                        size += file.write(chunk)
                if digest.hexdigest() != name:
                    raise OSError("it does not have the checksum that the image states")
                return Layer(aside.replace(cache / f"{name}-{size}.gz"), size)
        except _SYMPTOMS as error:
            raise JetprovError(f"cannot get the layer {name[:12]} of {self.reference}: {error}") from None


def _decompressed(raw: IO[bytes]) -> Any:
    stream = io.BufferedReader(cast(io.RawIOBase, raw))
    start = stream.peek(4)
    if start.startswith(b"\x28\xb5\x2f\xfd"):
        return zstandard.ZstdDecompressor().stream_reader(stream, read_across_frames=True)
    return gzip.open(stream) if start.startswith(b"\x1f\x8b") else stream


@contextmanager
def _member(path: Path, name: str) -> Iterator[IO[bytes]]:
    with tarfile.open(path) as tar:
        if (content := tar.extractfile(name)) is None:
            raise OSError(f"{name} is not a file")
        yield content


def contents_of(path: Path) -> list[dict[str, Any]]:
    try:
        with tarfile.open(path) as tar:
            return archived_images(tar)
    except (*_SYMPTOMS, ValueError) as error:
        raise ValueError(f"'{path.name}' is not an image archive: {str(error).splitlines()[0]}") from None


def from_archive(path: Path, contents: list[dict[str, Any]], reference: str) -> Packed:
    """The image of that name, or the archive's only one."""
    named = [one for one in contents if full_name(reference) in map(full_name, one["tags"])]
    if not named and len(contents) != 1:
        tags = ", ".join(tag for one in contents for tag in one["tags"]) or "no tagged image"
        raise ValueError(f"'{path.name}' does not have {reference}; it has {tags}")
    image = (named or contents)[0]
    return Packed(reference, image["config"], [partial(_member, path, name) for name in image["layers"]])
