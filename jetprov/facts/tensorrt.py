"""The board's TensorRT, read anew: a task of this run may have changed it since the facts were taken."""

from jetprov.facts.packages import PackageSurvey
from jetprov.jetson import packages
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Stat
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
