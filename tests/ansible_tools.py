"""Ansible's own commands, to compare with."""

import os
import subprocess
import sys
from pathlib import Path


def ansible(tool, *arguments, cwd, **environment):
    done = subprocess.run(
        [Path(sys.executable).with_name(f"ansible-{tool}"), *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "LC_ALL": "C.UTF-8", **environment},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        (folder / name).chmod(0o755 if text[:2] == "#!" else 0o644)
    return folder
