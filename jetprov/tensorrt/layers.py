"""Which layers of an engine run on the DLA, and which on the GPU."""

import re
from dataclasses import dataclass

# For grep -E -A1 on the board: a verbose build log is too long to fetch.
PLACEMENT_LINES = r"Layers [Rr]unning on|\[(Dla|Gpu)Layer\]|offloaded to DLA|Switching to GPU for layer"

_OLD_SECTION = r"-- Layers running on {}: *\r?\n.*?\[TRT\]:? ?(.*)"
# Copies between formats, which are not layers of the model.
_GLUE = re.compile(r"Reformatting CopyNode|.* (?:to|from) nvm\b|.* (?:copy )?finish$|.* reformatter \d+$")
_LISTING = re.compile(r"(?:^|\] )Layers:[ \r]*\n((?:(?!\[\d\d/|&&&& |Bindings:).+\n?)*)", re.MULTILINE)


@dataclass(frozen=True)
class Layers:
    loadables: int
    on_gpu: tuple[str, ...]


def parse_build_log(output: str) -> Layers | None:
    """None where the log does not say."""
    if on_dla := re.search(_OLD_SECTION.format("DLA"), output):
        on_gpu = re.search(_OLD_SECTION.format("GPU"), output)
        names = on_gpu[1].split(", ") if on_gpu else []
        return Layers(on_dla[1].count("{"), _distinct(names)) if on_gpu else None
    subgraphs = _distinct(re.findall(r"\[DlaLayer\] (.*)", output))
    offloaded = _distinct(re.findall(r"\[TRT\] (.*) successfully offloaded to DLA", output))
    names = re.findall(r"\[GpuLayer\] (?:[A-Z_\d]+: )?(.*)", output)
    return Layers(len(subgraphs or offloaded), _distinct(names)) if subgraphs or offloaded or names else None


def over_subgraph_limit(output: str) -> tuple[str, ...]:
    """The layers that went to the GPU only because the DLA had its fill of subgraphs."""
    return _distinct(re.findall(r"subgraphs per DLA core\. Switching to GPU for layer (.*)", output))


def parse_listing(output: str) -> Layers | None:
    """From `--dumpLayerInfo`. The GPU's compiler makes foreign nodes too, so `loadables` may be too high."""
    listing = _LISTING.search(output)
    if not listing or not listing[1].strip():
        return None
    # Not splitlines: metadata has record separators in it.
    lines = listing[1].strip().split("\n")
    names = [line.removeprefix("Name: ").partition(", LayerType: ")[0].strip() for line in lines]
    names = [name for name in names if not _GLUE.match(name)]
    on_gpu = [name for name in names if not name.startswith("{")]
    return Layers(len(names) - len(on_gpu), _distinct(on_gpu))


def named(layers: tuple[str, ...], most: int = 8) -> str:
    rest = f" and {len(layers) - most} more" if len(layers) > most else ""
    return ", ".join(layers[:most]) + rest


def _distinct(names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (name.strip().rstrip(",") for name in names))))
