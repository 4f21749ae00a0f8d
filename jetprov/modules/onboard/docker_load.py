"""Makes an image of the layers that were sent and of those that the board has."""

import base64
import contextlib
import hashlib
import io
import json
import os
import shutil
import subprocess
import tarfile
from typing import Dict, List

_CHUNK = 1 << 20


def _borrow(image: str, wanted: List[str], staging: str) -> None:
    """Docker gives no layer alone, and says only at the end which member is which."""
    aside = os.path.join(staging, "arriving")
    saving = subprocess.Popen(["docker", "save", image], stdout=subprocess.PIPE)
    with saving, tarfile.open(fileobj=saving.stdout, mode="r|") as tar:
        for member in tar:
            content = tar.extractfile(member) if member.isreg() else None
            if content is None:
                continue
            digest = hashlib.sha256()
            with open(aside, "wb") as file:
                while True:
                    chunk = content.read(_CHUNK)
                    if not chunk:
                        break
                    digest.update(chunk)
                    file.write(chunk)
            if digest.hexdigest() in wanted:
                os.replace(aside, os.path.join(staging, digest.hexdigest()))


def load(staging: str, config: str, layers: List[str], donors: Dict[str, List[str]]) -> None:
    """Docker does not open the file of a layer that it has on the same layers. The image gets no tag."""
    try:
        for image, wanted in donors.items():
            _borrow(image, wanted, staging)
        manifest = json.dumps([{"Config": "config.json", "Layers": layers}])
        loading = subprocess.Popen(["docker", "load"], stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        with contextlib.suppress(BrokenPipeError), tarfile.open(fileobj=loading.stdin, mode="w|") as tar:
            for name, data in (
                ("manifest.json", manifest.encode()),
                ("config.json", base64.b64decode(config)),
            ):
                entry = tarfile.TarInfo(name)
                entry.size = len(data)
                tar.addfile(entry, io.BytesIO(data))
            for name in set(layers) & set(os.listdir(staging)):
                tar.add(os.path.join(staging, name), name)
                os.remove(os.path.join(staging, name))
        said = loading.communicate()[1]
        if loading.returncode:
            raise ValueError(" ".join(said.decode("utf-8", "replace").split()))
    except tarfile.TarError as error:
        raise ValueError(f"'docker save' gave no whole archive: {error}") from None
    finally:
        shutil.rmtree(staging)
