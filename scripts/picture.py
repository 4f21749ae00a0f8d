"""Writes docs/undo.svg, the README's picture, from a real run on three lab boards. It needs root."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from jetprov.lab.fleet import Lab

ROOT = Path(__file__).parents[1]
GATES = "jetson_gates: [{name: dla, type: dla_contexts, engine: /opt/models/resnet50-dla.engine, min: 8}]"
COMMAND = ["jetprov", "apply", "inventory.yml", "swap-engine.yml"]


def output_of_a_run() -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(ROOT / "inventory/lab/swap-engine.yml", folder)
        (folder / "group_vars").mkdir()
        (folder / "group_vars/all.yml").write_text(GATES)
        lab = Lab.up(folder, ["agx-orin-35.4.1:3"], detach=False)
        try:
            text = lab.inventory.read_text().replace("agx-orin-35.4.1-", "agx-orin-")
            lab.inventory.write_text(text)
            environment = {**os.environ, "FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "200"}
            program = Path(sys.executable).with_name(COMMAND[0])
            done = subprocess.run([program, *COMMAND[1:]], cwd=folder, env=environment, capture_output=True)
        finally:
            lab.down()
    return done.stdout.decode()


def without_progress_bars(output: str) -> str:
    """What stays on a terminal once its erased lines are gone."""
    lines = [""]
    for piece in re.split(r"(\n|\x1b\[1A|\x1b\[2K)", re.sub(r"\r|\x1b\[\?25[hl]", "", output)):
        if piece == "\n":
            lines.append("")
        elif piece == "\x1b[1A":
            lines.pop()
        else:
            lines[-1] = "" if piece == "\x1b[2K" else lines[-1] + piece
    return "\n".join(lines).strip()


if __name__ == "__main__":
    console = Console(record=True, width=112)
    console.print(Text(f"$ {' '.join(COMMAND)}", "bold"))
    console.print(Text.from_ansi(without_progress_bars(output_of_a_run())))
    # Without its web fonts, the picture asks no server for anything.
    picture = re.sub(r"@font-face \{.*?\}", "", console.export_svg(title="jetprov"), flags=re.DOTALL)
    (ROOT / "docs/undo.svg").write_text(
        picture.replace("Fira Code, monospace", "DejaVu Sans Mono, monospace")
    )
