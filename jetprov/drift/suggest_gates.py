"""Gates for the TensorRT engines that a board has."""

import re
from pathlib import PurePosixPath

from jetprov.jetson.facts import JetsonFacts
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query
from jetprov.tensorrt import plan_header
from jetprov.tensorrt.releases import release_of, sees_no_dla

_MOST_ENGINES = 8
_FIND = rf"""
find /opt /srv /home /root /usr/local /data /mnt -maxdepth 7 \
    '(' -name '.*' -o -name docker -o -name site-packages -o -path /opt/jetprov ')' -prune -o \
    -type f '(' -name '*.engine' -o -name '*.plan' -o -name '*.trt' ')' -exec sh -c '
        for path; do
            printf "%s %s %s\\0" "$(od -An -v -tx1 -N{plan_header.SIZE} "$path" | tr -dc 0-9a-f)" \
                "$(stat -c %s "$path")" "$path"
        done' sh {{}} + 2>/dev/null
exit 0
"""
_ROW = re.compile(r"((?:[0-9a-f]{2})*) ([0-9]+) (/[^\0]*)\0")
# A variable is a template, so a path with more in it than this could become code.
_PLAIN = re.compile(r"[\w /.,+=@()-]+", re.ASCII)
# As DeepStream names its engines. The file itself does not tell.
_DLA = re.compile(r"(?<![a-z])dla([01])?(?![a-z])", re.IGNORECASE)

Gate = dict[str, object]


def proposed_gates(reader: Reader, jetson: JetsonFacts) -> tuple[list[Gate], list[str]]:
    """Also gives the engines that got none, each with the reason."""
    listing = reader.get(Query(["sh", "-c", _FIND])).answer("looking for engines")
    usable, left_out = [], []
    for start, size, path in sorted(_ROW.findall(listing), key=lambda row: row[2]):
        header = plan_header.parse_header(bytes.fromhex(start))
        why = plan_header.defect(header, int(size))
        if not jetson.tensorrt:
            why = "needs TensorRT, which is not installed"
        elif not _PLAIN.fullmatch(path):
            why = "has odd characters in its path"
        elif _DLA.search(PurePosixPath(path).stem) and sees_no_dla(release_of(jetson.tensorrt)):
            why = f"needs a DLA, and TensorRT {jetson.tensorrt} sees none"
        if why := why or plan_header.mismatch(header, release_of(jetson.tensorrt or "")):
            left_out.append(f"{path} {why}")
        else:
            usable.append(path)
    if len(usable) > _MOST_ENGINES:
        left_out.append(f"{len(usable) - _MOST_ENGINES} more engines")
    gates: dict[str, Gate] = {}
    for path in usable[:_MOST_ENGINES]:
        stem = PurePosixPath(path).stem.replace(" ", "-")
        for kind, gate in _gates_for(path, jetson.dla_cores or 0).items():
            name = f"{stem}-{kind}" + (f"-{len(gates)}" if f"{stem}-{kind}" in gates else "")
            gates[name] = {"name": name, **gate}
    return list(gates.values()), left_out[:_MOST_ENGINES] + left_out[_MOST_ENGINES:][-1:]


def _gates_for(path: str, dla_cores: int) -> dict[str, Gate]:
    speed: Gate = {"type": "latency", "engine": path, "max_regression": "10%"}
    named = _DLA.search(PurePosixPath(path).stem)
    if not named or not dla_cores:
        return {"speed": speed}
    # The workload may be using the DLA, and that must not stop an apply.
    on_dla = {"core": min(int(named[1] or 0), dla_cores - 1), "optional": True}
    return {"speed": speed | on_dla, "on-dla": {"type": "dla_active", "engine": path, **on_dla}}
