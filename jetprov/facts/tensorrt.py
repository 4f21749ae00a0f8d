"""The board's TensorRT, read anew: a task of this run may have changed it since the facts were taken."""

import re
from collections.abc import Sequence

from jetprov.errors import UnreadableOutput
from jetprov.facts.in_container import Place
from jetprov.facts.packages import PackageSurvey
from jetprov.jetson import packages
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query, Stat
from jetprov.tensorrt import trtexec
from jetprov.tensorrt.releases import Release, release_of

INSTALL_TRTEXEC = "Install the package libnvinfer-bin."


class TensorrtSurvey:
    def __init__(self, reader: Reader) -> None:
        self._programs = {path: reader.ask(Stat(path, follow=True)) for path in trtexec.LOCATIONS}
        self._packages = PackageSurvey(reader, ("libnvinfer[0-9]*", "libnvinfer-bin", "tensorrt"))

    def trtexec(self) -> str | None:
        return next((path for path, found in self._programs.items() if found.value), None)

    def release(self) -> Release | None:
        """That of trtexec's package first: after a downgrade, the newer library may still be installed."""
        installed = self._packages.installed()
        tools = installed.get("libnvinfer-bin")
        version = tools.version if tools else packages.version_of(packages.COMPONENTS["tensorrt"], installed)
        return release_of(version)[:3] if version else None


_LOOK_INSIDE = r"""
for path; do [ ! -e "$path" ] || echo "has $path"; done
awk -v RS= '/^Package: libnvinfer/ && /Status: [a-z]+ ok installed/' /var/lib/dpkg/status 2>/dev/null |
    sed -n 's/^Package: //p; s/^Version: //p' | while read -r name && read -r version; do
    echo "package $name $version"
done
ls /usr/lib/*-linux-gnu/libnvinfer.so.*.* 2>/dev/null | sed 's/.*\.so\./library /'
! grep -q ' /usr/src/tensorrt ' /proc/mounts || echo mounted
echo end
"""
_VERSIONS = (r"package libnvinfer-bin (\S+)", r"library (\S+)", r"package libnvinfer\d+ (\S+)")


class ContainerTensorrtSurvey:
    """What a container has, with what NVIDIA's runtime mounts in it: on JetPack 4, TensorRT itself."""

    def __init__(self, reader: Reader, place: Place, files: Sequence[str] = ()) -> None:
        self._reader, self._place, self._files = reader, place, files
        look = Query(["sh", "-c", _LOOK_INSIDE, "sh", *trtexec.LOCATIONS, *files], live=True)
        self._said = reader.ask(place.program(look))

    @property
    def _lines(self) -> list[str]:
        text = self._place.require_started(self._said.value).answer(f"a look into {self._place}")
        if not text.endswith("end\n"):
            raise UnreadableOutput(f"what {self._place} holds", text)
        return text.splitlines()

    def missing(self) -> list[str]:
        return [path for path in self._files if f"has {path}" not in self._lines]

    def trtexec(self) -> str | None:
        return next((path for path in trtexec.LOCATIONS if f"has {path}" in self._lines), None)

    def release(self) -> Release | None:
        for pattern in _VERSIONS:
            if found := [match[1] for line in self._lines if (match := re.fullmatch(pattern, line))]:
                return max(map(release_of, found))[:3]
        return TensorrtSurvey(self._reader).release() if "mounted" in self._lines else None
