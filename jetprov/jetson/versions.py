"""Version numbers, from package versions and from the files that NVIDIA's installers leave."""

import json
import re

from jetprov.errors import UnreadableOutput

_RELEASE_FILE = re.compile(r"# R(\d+) \(release\), REVISION: (\d+)(?:\.(\d+))?\b")
_L4T_IN_PACKAGE = re.compile(r"(?:^|-tegra-)(\d\d\.\d+\.\d+)-")
_DEEPSTREAM_FILE = re.compile(r"^Version: (\d+(?:\.\d+)+)", re.MULTILINE)
_CUDA_TEXT = re.compile(r"(?:CUDA Version|Cuda compilation tools, release) (\d+\.\d+)")
# A part of a package's version: each run of other characters, as weights, with the number that follows it.
_Runs = list[tuple[list[int], int]]


def l4t_of_release_file(text: str) -> str:
    match = _RELEASE_FILE.match(text)
    if not match:
        raise UnreadableOutput("/etc/nv_tegra_release", text)
    return f"{match[1]}.{match[2]}.{match[3] or 0}"


def l4t_of_package(version: str) -> str | None:
    """None for the few nvidia-l4t packages that are not numbered after a release."""
    match = _L4T_IN_PACKAGE.search(version)
    return match[1] if match else None


def series_of(release: str) -> str:
    """The minor release: 35.4 for 35.4.1."""
    return leading(release, 2)


def suite_of(release: str) -> str:
    """Of NVIDIA's apt repository. The first release that came from there has no minor number in it."""
    return "r32" if series_of(release) == "32.3" else f"r{series_of(release)}"


def deepstream_of_version_file(text: str) -> str:
    match = _DEEPSTREAM_FILE.search(text)
    if not match:
        raise UnreadableOutput("DeepStream's version file", text)
    return match[1]


def cuda_of_text(text: str) -> str:
    """From version.txt, version.json or `nvcc --version`. Their patch numbers disagree, so it has none."""
    if match := _CUDA_TEXT.search(text):
        return match[1]
    try:
        return leading(json.loads(text)["cuda"]["version"], 2)
    except (ValueError, KeyError, TypeError):
        raise UnreadableOutput("the CUDA toolkit's version", text) from None


def leading(version: str, parts: int | None = None) -> str:
    """`8.5.2.2-1+cuda11.4` to three parts is `8.5.2`."""
    match = re.match(r"(?:\d+:)?(\d+(?:\.\d+)*)", version)
    if not match:
        raise UnreadableOutput("a version", version)
    return ".".join(match[1].split(".")[:parts])


def ordered(version: str) -> tuple[int, ...]:
    """For versions that are only numbers, such as releases. A package's version needs `dpkg_order`."""
    return tuple(int(number) for number in re.findall(r"\d+", version))


def dpkg_order(version: str) -> tuple[int, _Runs, _Runs]:
    """A key that sorts package versions as dpkg does: by epoch, upstream version and revision."""
    epoch, rest = _split_epoch(version)
    upstream, revision = rest.rsplit("-", 1) if "-" in rest else (rest, "")
    return int(epoch or 0), _runs(upstream), _runs(revision)


def is_later(found: str, declared: str) -> bool:
    """As in `satisfies`, a declared version without an epoch stands for any epoch."""
    return dpkg_order(found if _split_epoch(declared)[0] else _split_epoch(found)[1]) > dpkg_order(declared)


def _split_epoch(version: str) -> tuple[str, str]:
    match = re.match(r"([0-9]+):", version)
    return (match[1], version[match.end() :]) if match else ("", version)


def _runs(part: str) -> _Runs:
    """The last run is always empty, so that the end of one version meets a `~` in a longer one."""
    runs = re.findall(r"([^0-9]*)([0-9]*)", part or "0")
    return [([*map(_weight, text), 0], int(number or 0)) for text, number in runs]


def _weight(character: str) -> int:
    """`~` comes before the end of a run, and letters come before the other characters."""
    return -1 if character == "~" else ord(character) + (0 if character.isalpha() else 256)


def satisfies(found: str, declared: str) -> bool:
    """Whether `declared` is `found`, or its first parts: 8.5 covers 8.5.2-1, but 35.1 is not 35.10."""
    return re.match(rf"(\d+:)?{re.escape(declared)}($|[.+~-])", found) is not None
