"""From values that differ to what a person wants to read: one entry for one event, likely causes first."""

import difflib
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Literal

from jetprov.drift.states import Shift
from jetprov.facts.drift_state import TEXT_FILES
from jetprov.jetson import packages
from jetprov.jetson.versions import l4t_of_package
from jetprov.report.model import Difference

# By how often each explains a change in how inference runs. The first pattern that matches counts.
_LIKELIEST_FIRST = """
module l4t kernel firmware kernel_build power_mode clocks tensorrt cuda cudnn deepstream engine:* library:*
package:*nvidia* extlinux file:/boot/* file:/etc/nv* fan package:*cuda* package:*nvinfer* package:libcudnn*
file:*cuda* file:/etc/ld.so* container:* pip:* running:* service:* os serial package:* holds apt_source *
""".split()  # noqa: SIM905
_WHY_IT_MATTERS = {
    "l4t": "The BSP holds the kernel and the GPU's driver: even a patch release can change the speed",
    "power_mode": "The mode sets the cores and the clock ceilings",
    "tensorrt": "An engine loads only under the TensorRT that built it",
    "serial": "This is another module",
    "file:/etc/apt/apt.conf.d/20auto-upgrades": (
        "On L4T 35, NVIDIA's nv-late-init.sh turns Unattended-Upgrade on in this file at every boot. "
        "Turn it off in a file that sorts later, such as 99no-upgrades"
    ),
    "file:/etc/nv_boot_control.conf": "NVIDIA's boot scripts rewrite it for another module or boot disk",
}


def told(
    moves: Sequence[Shift],
    against: Literal["last_good", "other"],
    causes: Mapping[str, str] | None = None,
) -> list[Difference]:
    """`causes` has the command behind each package's key, where that is known."""
    causes = causes or {}
    by_key = {move.key: move for move in moves}
    members: dict[str, list[Shift]] = {}
    for move in moves:
        # A service that is not enabled is not watched, and its enabling is told.
        if not (move.key.startswith("running:") and None in move):
            members.setdefault(_head_of(move, by_key), []).append(move)
    differences = []
    for key, own in members.items():
        difference = _holds(own) if key == "holds" else _single(by_key[key])
        others = len(own) - 1 if key != "holds" else 0
        notes = [_WHY_IT_MATTERS.get(key), others and f"With {others} of its packages"]
        commands = dict.fromkeys(causes[move.key] for move in own if move.key in causes)
        differences.append(
            Difference(
                key=key,
                against=against,
                expected=difference[0],
                found=difference[1],
                diff=difference[2],
                caused_by="; ".join(commands),
                message=". ".join(note for note in notes if note),
            )
        )
    return sorted(differences, key=lambda one: (_rank(one.key), one.key))


def unignored(moves: Iterable[Shift], patterns: Sequence[str]) -> list[Shift]:
    return [move for move in moves if not is_ignored(move.key, patterns)]


def is_ignored(key: str, patterns: Sequence[str]) -> bool:
    names = (key, "holds") if key.startswith("hold:") else (key,)
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def digest(*texts: object) -> str:
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:12]


def _head_of(move: Shift, moves: Mapping[str, Shift]) -> str:
    """The key that it is told under."""
    kind, _, name = move.key.partition(":")
    if kind == "hold":
        return "holds"
    if kind != "package" or (move.new or "").endswith("half done"):
        return move.key
    if (release := moves.get("l4t")) and any(fnmatchcase(name, glob) for glob in packages.BSP):
        followed = all(
            version is None or l4t_of_package(version) in (own, None)
            for version, own in zip(move[1:], release[1:], strict=True)
        )
        return "l4t" if followed else move.key
    for component, kind_of in packages.COMPONENTS.items():
        if component in moves and any(fnmatchcase(name, glob) for glob in kind_of.members):
            return component
    return move.key


def _single(move: Shift) -> tuple[str | None, str | None, str]:
    if (path := TEXT_FILES.get(move.key)) is None:
        return move.old, move.new, ""
    old, new = ((text or "").splitlines() for text in move[1:])
    lines = difflib.unified_diff(old, new, path, path, lineterm="", n=1)
    return move.old and digest(move.old), move.new and digest(move.new), "".join(f"{one}\n" for one in lines)


def _holds(moves: Sequence[Shift]) -> tuple[str | None, str | None, str]:
    lifted, added = (
        ", ".join(move.key.removeprefix("hold:") for move in moves if move[side]) for side in (1, 2)
    )
    return lifted or None, added or None, ""


def _rank(key: str) -> int:
    return next(place for place, pattern in enumerate(_LIKELIEST_FIRST) if fnmatchcase(key, pattern))
