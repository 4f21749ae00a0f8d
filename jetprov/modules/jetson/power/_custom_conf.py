"""A user's own nvpmodel conf. It goes beside NVIDIA's, which belong to a package, and takes over the link."""

import posixpath
import re
from pathlib import Path

from jetprov.errors import InputError, JetprovError, Origin
from jetprov.jetson.nvpmodel import USUAL_CONF
from jetprov.jetson.power_conf import PowerMode, UnreadableConf, parse_conf
from jetprov.modules.util.file_plan import PUBLIC_FILE, PUBLIC_FOLDER, PathSurvey, Placement
from jetprov.remote.content import Content
from jetprov.remote.reader import Reader
from jetprov.remote.reads import FileInfo, Glob, ReadText

# At each boot, nvpower.sh of later releases drops a link whose target does not name the board's variant.
VARIANTS = ("super", "safety")
_PATHS = {word: f"/etc/nvpmodel/nvpmodel_jetprov{word and '_'}{word}.conf" for word in ("", *VARIANTS)}
_CPUS = "/sys/devices/system/cpu/cpu"


def variant_of(compatible: str) -> str:
    return next((word for word in VARIANTS if re.search(rf"nvidia,[^\0]*-{word}\b", compatible)), "")


class CustomConf:
    def __init__(self, path: Path, mode: str | None, mode_origin: Origin | None) -> None:
        self._content = Content.of(data := path.read_bytes())
        self.name = path.name
        try:
            self.conf = parse_conf(data.decode(errors="replace"), strict=True)
        except UnreadableConf as error:
            remedy = "Start from a copy of the board's /etc/nvpmodel.conf."
            raise InputError(error.message, Origin(str(path), error.line), remedy) from None
        try:
            self._mode = None if mode is None else self.conf.find(mode, self.name)
        except JetprovError as error:
            raise InputError(error.message, mode_origin, error.remedy) from None

    def mode_instead_of(self, saved: PowerMode) -> PowerMode:
        """The declared mode, or the present one by its name: the same id may mean another mode here."""
        try:
            return self._mode or self.conf.find(saved.name, self.name)
        except JetprovError as error:
            remedy = f"The board is in that mode, so set jetson_power_mode. {error.remedy}"
            raise JetprovError(error.message, remedy) from None

    def place(self, placement: Placement, path: str) -> None:
        placement.folder(posixpath.dirname(path), PUBLIC_FOLDER)
        placement.file(path, self._content, PUBLIC_FILE)
        placement.link(USUAL_CONF, path)


class ConfSurvey:
    def __init__(self, board: Reader, custom: CustomConf) -> None:
        self._custom = custom
        self._paths = PathSurvey(board, files=_PATHS.values(), links=[USUAL_CONF])
        self._cores = board.ask(Glob(f"{_CPUS}[0-9]*"))
        self._compatible = board.ask(ReadText("/sys/firmware/devicetree/base/compatible"))

    def destination(self) -> str:
        return _PATHS[variant_of(self._compatible.value or "")]

    def seen(self) -> dict[str, FileInfo | None]:
        """Refuses a conf that was written for a larger module, with which nvpmodel fails at every boot."""
        if lacking := [core for core in self._custom.conf.cores if f"{_CPUS}{core}" not in self._cores.value]:
            raise JetprovError(
                f"{self._custom.name} names CPU cores that this board lacks: {', '.join(map(str, lacking))}",
                "Give each kind of module a conf of its own.",
            )
        return self._paths.seen()
