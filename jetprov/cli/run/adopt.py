"""From the flags of `adopt` to files of variables."""

import json
from pathlib import Path

from jetprov.cli.commands.drift import Adopt
from jetprov.cli.outputs import publish
from jetprov.cli.run.apply import new_console
from jetprov.cli.run.drift import project_with_names
from jetprov.drift.adopt import adopt
from jetprov.drift.adopted_variables import Adopted, take_shared
from jetprov.engine.project.loader import Project
from jetprov.errors import InputError, Origin
from jetprov.report.files import write_whole
from jetprov.report.model import ExitCode
from jetprov.report.terminal.recap import print_recap
from jetprov.report.terminal.text import plain


def run_adopt(flags: Adopt) -> ExitCode:
    console, prints = new_console(), str(flags.output) == "-"
    project, (pattern,) = project_with_names(flags, (flags.host,), "jetprov adopt INVENTORY PATTERN")
    hosts = _selected(project, pattern)
    main = (None if prints else flags.output) or _place_of_shared(project, pattern, hosts)
    if main and not prints:
        _require_free(main, project, flags.force)
    report, boards = adopt(project, hosts, [main] if main else [])
    files: dict[Path, Adopted] = {main: take_shared(list(boards.values()))} if main and boards else {}
    files |= {_usual_place(project, "host_vars", host): own for host, own in boards.items() if own.text()}
    for path in () if prints else files:
        _require_free(path, project, flags.force)
    notes = {path: [] if prints else _write(path, adopted.text()) for path, adopted in files.items()}
    code = publish(report, flags, project.state_dir, project.state)
    if flags.json:
        shared = files[main].variables if main in files else {}
        more = {"variables": shared, "file": str(main) if main in files and not prints else None}
        by_host = {"host_variables": {host: own.variables for host, own in boards.items()}}
        print(json.dumps(report.model_dump() | more | by_host, indent=2))
    elif not boards:
        print_recap(console, report)
    for path, adopted in () if flags.json else files.items():
        heading = f"# {path}\n" * (len(files) > 1)
        console.print(plain("\n".join([heading + adopted.text(), *notes[path]]).rstrip()), soft_wrap=True)
    return code


def _selected(project: Project, pattern: str) -> list[str]:
    inventory = project.inventory
    if pattern in inventory.hosts:
        return [pattern]
    chosen = set(inventory.select(pattern, Origin("PATTERN")))
    if hosts := [host for host in inventory.hosts if host in chosen]:
        return hosts
    raise InputError(f"'{pattern}' names no host of the inventory")


def _place_of_shared(project: Project, pattern: str, hosts: list[str]) -> Path | None:
    """The file of the host, or of a group that has exactly these hosts. Without one, nothing is shared."""
    groups, names = project.inventory.groups, sorted(hosts)
    if pattern in project.inventory.hosts or (len(hosts) == 1 and pattern not in groups):
        return _usual_place(project, "host_vars", hosts[0])
    # Hosts that are added later would get the variables of these two, so they must be named.
    fitting = (name for name in groups if name not in ("all", "ungrouped") and sorted(groups[name]) == names)
    group = pattern if pattern in groups else next(fitting, None)
    return _usual_place(project, "group_vars", group) if group else None


def _usual_place(project: Project, folder_name: str, owner: str) -> Path:
    """Of a host's or group's several files Ansible reads only one, so an existing one is the place."""
    if "/" in owner or owner.startswith(".") or not owner.isprintable():
        raise InputError(f"'{owner}' cannot be the name of a file", remedy="Name one with -o.")
    folder = project.inventory.path.parent / folder_name
    if (folder / owner).is_dir():
        return folder / owner / "adopted.yml"
    files = [folder / f"{owner}{ending}" for ending in ("", ".yml", ".yaml", ".json")]
    return next((file for file in files if file.exists()), files[1])


def _require_free(path: Path, project: Project, force: bool) -> None:
    if path.exists() and (not force or not path.is_file() or _is_inventory(path, project)):
        remedy = "Replace it with --force, name another file with -o, or print the variables with '-o -'."
        raise InputError("this exists, and no file was written", Origin(str(path)), remedy)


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
