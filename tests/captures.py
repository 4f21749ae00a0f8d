"""Reads the transcripts of NVIDIA's own programs, which are kept beside the device samples."""

import re
from dataclasses import dataclass


@dataclass
class Case:
    command: str
    out: str
    err: str
    code: int
    # nvpmodel's two state files afterwards.
    status: str | None
    recorded: str | None


def cases(samples, name):
    found = []
    for block in re.split(r"(?m)^\$ ", (samples.parent / "captures/output" / name).read_text())[1:]:
        out, err = ("".join(re.findall(rf"(?m)^  {stream}\| (.*\n)", block)) for stream in ("out", "err"))
        ending = re.search(r"(?m)^  exit (\d+)(?:; status=\[(.*)\] conf_file_path=\[(.*)\])?", block)
        found.append(Case(block.partition("\n")[0], out, err, int(ending[1]), ending[2], ending[3]))
    return found
