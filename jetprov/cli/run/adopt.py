"""From the flags of `adopt` to a file of variables."""

import json
from pathlib import Path

from jetprov.cli.commands.drift import Adopt
from jetprov.cli.outputs import publish
from jetprov.cli.run.apply import new_console
from jetprov.cli.run.drift import project_with_names
from jetprov.drift.adopt import adopt
from jetprov.engine.project.loader import Project
from jetprov.errors import InputError, Origin
from jetprov.report.files import write_whole
from jetprov.report.model import ExitCode
from jetprov.report.terminal.recap import print_recap
from jetprov.report.terminal.text import plain


def run_adopt(flags: Adopt) -> ExitCode:
    console = new_console()
    project, (host,) = project_with_names(flags, (flags.host,), "jetprov adopt INVENTORY HOST")
    path = None if str(flags.output) == "-" else flags.output or _usual_place(project, host)
    if path and path.exists() and (not flags.force or not path.is_file() or _is_inventory(path, project)):
        remedy = "Replace it with --force, name another file with -o, or print the variables with '-o -'."
        raise InputError("this exists, and was left as it is", Origin(str(path)), remedy)
    adoption = adopt(project, host)
    adopted = adoption.report.hosts[host].status == "ok"
    notes = _write(path, adoption.text()) if adopted and path else []
    code = publish(adoption.report, flags, project.state_dir, project.state)
    if flags.json:
        more = {"variables": adoption.variables, "file": str(path) if adopted and path else None}
        print(json.dumps(adoption.report.model_dump() | more, indent=2))
    elif adopted:
        console.print(plain("\n".join([adoption.text(), *notes]).rstrip()), soft_wrap=True)
    else:
        print_recap(console, adoption.report)
    return code


def _usual_place(project: Project, host: str) -> Path:
    """Of a host's several files only one is read, so an existing one is the place."""
    if "/" in host or host.startswith(".") or not host.isprintable():
        raise InputError(f"'{host}' cannot be the name of a file", remedy="Name one with -o.")
    folder = project.inventory.path.parent / "host_vars"
    if (folder / host).is_dir():
        return folder / host / "adopted.yml"
    files = [folder / f"{host}{ending}" for ending in ("", ".yml", ".yaml", ".json")]
    return next((file for file in files if file.exists()), files[1])


def _is_inventory(path: Path, project: Project) -> bool:
    return path.resolve() == project.inventory.path.resolve()


def _write(path: Path, text: str) -> list[str]:
    notes = [f"Written to {path}."]
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            # An ending that no inventory reads.
            kept = path.with_name(f"{path.name}~")
            while kept.exists():
                kept = kept.with_name(f"{kept.name}~")
            kept.hardlink_to(path.resolve())
            notes.append(f"The file that was there is now {kept}.")
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", Origin(str(path))) from None
    write_whole(path, text)
    return notes
