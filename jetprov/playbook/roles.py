"""Finds a role, and reads the parts of it that are not tasks."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jetprov.bridge import installations
from jetprov.errors import InputError, Origin
from jetprov.inventory.variable_files import SUFFIXES, load_variables
from jetprov.parsing.error_collector import Mistakes, expect_mapping, suggest
from jetprov.parsing.values import Map, Seq, origin_of
from jetprov.parsing.yaml_loader import load_yaml
from jetprov.playbook.context import Context, NotFound, collection_of, in_collection, names_in
from jetprov.playbook.keywords import expect_list, read_flag
from jetprov.templating.scope import check_templates

_PARTS = ("tasks", "handlers", "defaults", "vars", "meta")
_META_KEYS = ("dependencies", "allow_duplicates", "galaxy_info", "collections")


@dataclass(frozen=True)
class Role:
    path: Path
    tasks_file: Path | None
    handlers_file: Path | None
    meta_file: Path | None
    defaults: Map
    variables: Map
    dependencies: Seq
    allows_duplicates: bool
    # Where it specifies its arguments, if it does.
    specification: Origin | None = None
    # Where the short names in it are looked for.
    collections: tuple[str, ...] = ()

    @property
    def may_end_early(self) -> bool:
        """Whether any of its task files mentions `meta: end_role`."""
        files = filter(Path.is_file, (self.path / "tasks").rglob("*"))
        return any(b"end_role" in file.read_bytes() for file in files if os.access(file, os.R_OK))

    @property
    def name(self) -> str:
        return ".".join(filter(None, (collection_of(self.path), self.path.name)))


def find_role(name: str, context: Context, role_paths: Sequence[Path]) -> Path:
    literal = os.path.expanduser(context.literal(name))
    siblings = [context.role_path.parent] if context.role_path else []
    folders = list(dict.fromkeys([context.playbook_dir / "roles", *role_paths, *siblings]))
    for folder in (*folders, context.playbook_dir):
        if any(os.path.isdir(folder / literal / part) for part in _PARTS):
            return folder / literal
    for full_name in (literal, *(f"{collection}.{literal}" for collection in context.collections)):
        if (path := in_collection(full_name, "roles")) and path.is_dir():
            return path
    others = [other for folder in folders for other in names_in(folder) if other != literal]
    remedy = f"A role is a folder with tasks/main.yml. Searched {', '.join(map(str, folders))}."
    if literal.count(".") == 2 and "/" not in literal:
        remedy = f"Run 'ansible-galaxy collection install {literal.rpartition('.')[0]}'."
    raise NotFound(f"cannot find the role '{literal}'", origin_of(name), suggest(literal, others, remedy))


def load_role(path: Path, entry_points: dict[str, str], mistakes: Mistakes) -> Role:
    """`entry_points` names the files to read instead of main, as `tasks_from` does."""
    installations.add_folder(path)
    files = {part: _part_file(path / part, entry_points.get(part)) for part in _PARTS}
    defaults, variables = (
        load_variables(file) if file else Map() for file in (files["defaults"], files["vars"])
    )
    with mistakes.collect():
        check_templates([defaults, variables])
    meta_file = files["meta"]
    meta = (
        expect_mapping(load_yaml(meta_file), "a role's meta", Origin(str(meta_file))) if meta_file else Map()
    )
    for key in meta:
        if key not in _META_KEYS and (remedy := suggest(str(key), _META_KEYS)):
            mistakes.add(InputError(f"a role's meta cannot have '{key}'", meta.key_origin(key), remedy))
    dependencies = expect_list(meta.get("dependencies"), "`dependencies`", meta.key_origin("dependencies"))
    repeats = read_flag(meta.get("allow_duplicates", False), "`allow_duplicates`", meta.origin)
    listed = expect_list(meta.get("collections"), "`collections`", meta.key_origin("collections"))
    specification = meta.key_origin("argument_specs") if "argument_specs" in meta else None
    for file in (path / "meta").glob("argument_specs.y*ml"):
        specification = Origin(str(file))
    return Role(
        path,
        files["tasks"],
        files["handlers"],
        meta_file,
        defaults,
        variables,
        dependencies,
        repeats,
        specification,
        tuple(filter(None, (collection_of(path), *map(str, listed)))),
    )


def _part_file(folder: Path, name: str | None) -> Path | None:
    for suffix in SUFFIXES:
        if os.path.exists(path := folder / f"{name or 'main'}{suffix}"):
            return path
    if name:
        remedy = suggest(name, [Path(other).stem for other in names_in(folder)])
        raise NotFound(f"cannot find '{name}' in {folder}", origin_of(name), remedy)
    return None
