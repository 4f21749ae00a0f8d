"""Types that the arguments of modules and gates share."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from jetprov.parsing.arguments import Word

_UNIT_KINDS = re.compile(r".+\.(service|socket|timer|path|target|mount|automount|swap|slice|scope|device)")


def _usable(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("it cannot be empty or hold a NUL")
    return text


def _with_tilde(path: str) -> str:
    return re.sub(r"^\$(HOME|\{HOME\})(?=/|$)", "~", path)


def _absolute_path(path: str) -> str:
    if not path.startswith("/") or any(character in path for character in "\0\n"):
        raise ValueError("give an absolute path, on one line")
    return path


def _full_unit_name(name: str) -> str:
    if not re.fullmatch(r"[\w:.@\\][\w:.@\\-]*", name, re.ASCII):
        raise ValueError(f"'{name}' is not the name of a systemd unit")
    return name if _UNIT_KINDS.fullmatch(name) else f"{name}.service"


def _container_name(name: str) -> str:
    if not re.fullmatch(r"[a-zA-Z0-9][\w.-]+", name, re.ASCII):
        raise ValueError(f"'{name}' is not the name of a container")
    return name


def _image_name(name: str) -> str:
    registry, part = r"([a-zA-Z0-9][a-zA-Z0-9.-]*(:\d+)?/)?", r"[a-z0-9]+([._-]+[a-z0-9]+)*"
    if not re.fullmatch(rf"{registry}{part}(/{part})*(:\w[\w.-]*)?(@sha256:[0-9a-f]{{64}})?", name, re.ASCII):
        raise ValueError(f"'{name}' is not an image, such as nvcr.io/nvidia/l4t-base:r36.2.0")
    return name


def _program_name(word: object) -> object:
    """YAML reads the programs `true` and `false` as booleans."""
    return str(word).lower() if isinstance(word, bool) else word


AnyPath = Annotated[Word, AfterValidator(_usable), AfterValidator(_with_tilde)]
AbsolutePath = Annotated[str, AfterValidator(_absolute_path)]
UnitName = Annotated[Word, AfterValidator(_full_unit_name)]
ContainerName = Annotated[Word, AfterValidator(_container_name)]
ImageName = Annotated[Word, AfterValidator(_image_name)]
CommandWord = Annotated[Word, BeforeValidator(_program_name)]
CommandLine = Annotated[CommandWord, AfterValidator(_usable)]
