"""Container images, written as `docker save` writes them."""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from jetprov.lab.debs import architecture


@dataclass(frozen=True)
class Link:
    target: str


Files = Mapping[str, str | bytes | Link]


@dataclass(frozen=True)
class Image:
    tag: str
    # From the bottom up.
    layers: Sequence[Files]
    environment: Mapping[str, str] = field(default_factory=dict)
    command: Sequence[str] = ("sh",)
    processor: str = field(default_factory=architecture)


def archive(*images: Image) -> bytes:
    files: dict[str, str | bytes] = {}
    manifest = []
    for image in images:
        layers = [_tar(layer) for layer in image.layers]
        digests = [hashlib.sha256(layer).hexdigest() for layer in layers]
        environment = [f"{name}={value}" for name, value in image.environment.items()]
        config = json.dumps(
            {
                "architecture": image.processor,
                "os": "linux",
                "config": {"Env": environment, "Cmd": image.command},
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]},
            }
        )
        config_name = f"{hashlib.sha256(config.encode()).hexdigest()}.json"
        names = [f"{digest}/layer.tar" for digest in digests]
        files |= {config_name: config, **dict(zip(names, layers, strict=True))}
        manifest.append({"Config": config_name, "RepoTags": [image.tag], "Layers": names})
    return _tar({**files, "manifest.json": json.dumps(manifest)})


def _tar(files: Files) -> bytes:
    paths = {PurePosixPath(path.lstrip("/")): content for path, content in files.items()}
    written = io.BytesIO()
    with tarfile.open(fileobj=written, mode="w") as tar:
        for folder in sorted({parent for path in paths for parent in path.parents[:-1]}):
            entry = tarfile.TarInfo(str(folder))
            entry.type, entry.mode = tarfile.DIRTYPE, 0o1777 if entry.name == "tmp" else 0o755
            tar.addfile(entry)
        for path, content in paths.items():
            entry = tarfile.TarInfo(str(path))
            if isinstance(content, Link):
                entry.type, entry.linkname = tarfile.SYMTYPE, content.target
                tar.addfile(entry)
            else:
                data = content.encode() if isinstance(content, str) else content
                entry.size, entry.mode = len(data), 0o755 if data.startswith((b"#!", b"\x7fELF")) else 0o644
                tar.addfile(entry, io.BytesIO(data))
    return written.getvalue()
