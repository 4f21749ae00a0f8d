"""Loads a playbook with everything that it imports, and reports all its mistakes at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from jetprov.bridge import installations
from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.parsing.arguments import Arguments
from jetprov.parsing.error_collector import Mistakes
from jetprov.parsing.values import Map, Seq, Text, kind_of, merged, origin_of
from jetprov.parsing.yaml_loader import load_yaml
from jetprov.playbook import keywords
from jetprov.playbook.context import Context, in_collection
from jetprov.playbook.keywords import read_keywords, read_text
from jetprov.playbook.model import FlushHandlers, Play, Playbook, Step, Task, reads_late, tasks_in
from jetprov.playbook.play_variables import read_variables
from jetprov.playbook.steps import StepReader, without_prefix
from jetprov.templating.scope import check_templates, is_template

MAX_PLAYS = 1000

_IMPORTS = ("import_playbook", "include")
_SHAPE = "A playbook is a list of plays: `- hosts: all`, with `tasks:` or `roles:` below it."


def load_playbook(
    path: Path,
    modules: Mapping[str, type[Arguments]],
    role_paths: Sequence[Path] = (),
    keywords: Mapping[str, object] | None = None,
    extra_vars: Mapping[str, object] | None = None,
    mistakes: Mistakes | None = None,
) -> Playbook:
    """`keywords` hold wherever the playbook does not set them, as -b asks.

    Given `mistakes`, it leaves them there, and returns the parts that have none.
    """
    reader = _PlayReader(modules, role_paths, Mistakes() if mistakes is None else mistakes)
    plays = reader.plays(Context(path.parent, (path,), settings=keywords or {}, extra_vars=extra_vars or {}))
    if mistakes is None:
        reader.mistakes.raise_any()
    return Playbook(path, plays, reader.warnings)


@dataclass
class _PlayReader:
    modules: Mapping[str, type[Arguments]]
    role_paths: Sequence[Path]
    mistakes: Mistakes
    entries_read: int = 0
    warnings: list[InputError] = field(default_factory=list)

    def plays(self, context: Context) -> list[Play]:
        installations.add_folder(context.playbook_dir)
        # A play's variables, or an earlier role, may use the filters of a role that is read later.
        # Modules wait for their role, since they would take the place of jetprov's own.
        for plugins in sorted(context.playbook_dir.glob("roles/*/*_plugins")):
            if not (plugins.parent / "library").exists():
                installations.add_folder(plugins.parent)
        entries = _read_document(context.files[-1])
        plays = []
        for index, entry in enumerate(entries):
            origin = entries.item_origin(index) or Origin(str(context.files[-1]))
            self.entries_read += 1
            if self.entries_read > MAX_PLAYS:
                raise InputError(
                    f"the playbook expands to more than {MAX_PLAYS:,} plays", origin, "Split it up."
                )
            with self.mistakes.collect():
                if not isinstance(entry, Map):
                    raise InputError(f"a play must be a mapping, not {kind_of(entry)}", origin, _SHAPE)
                key = next((key for key in entry if without_prefix(key) in _IMPORTS), None)
                plays += (
                    self._import(entry, key, origin, context) if key else [self._play(entry, origin, context)]
                )
        return plays

    def _import(self, entry: Map, key: str, origin: Origin, context: Context) -> list[Play]:
        own = read_keywords(
            entry, ("name", "tags", "vars", "when"), "import_playbook", self.mistakes, [key], self.warnings
        )
        if without_prefix(key) == "include":
            self.warnings.append(
                InputError("Ansible has dropped `include`", origin, "Write import_playbook.")
            )
        context = context.within(own, origin)
        name = read_text(entry[key], "`import_playbook`", entry.value_origin(key))
        path = playbook_in_collection(name) or context.find_file(name, ".")
        return self.plays(replace(context.reading(path, origin), playbook_dir=path.parent))

    def _play(self, entry: Map, origin: Origin, context: Context) -> Play:
        if "hosts" not in entry and any(without_prefix(key) in self.modules for key in entry):
            raise InputError("this is a task, where a play should be", origin, _SHAPE)
        own = read_keywords(entry, keywords.PLAY, "a play", self.mistakes, ["gates"], self.warnings)
        if entry.get("hosts") in (None, [], ""):
            self.mistakes.add(
                InputError("the play names no hosts", origin, "Add `hosts: all`, or name a group.")
            )
        if own.get("order", "inventory") != "inventory":
            remedy = "Boards go in the inventory's order; --canary names those that go first."
            self.warnings.append(InputError("`order` has no effect", entry.key_origin("order"), remedy))
        hosts = Text(",".join(own.get("hosts", ())), entry.value_origin("hosts"))
        gates = entry.get("gates")
        with self.mistakes.collect():
            check_templates(gates)
        variables, prompts, late_files = read_variables(own, context, self.mistakes)
        own.pop("vars", None)
        context = replace(context, variables=Map(), play_variables=variables).within(own, origin)

        reader = StepReader(self.modules, self.role_paths, self.mistakes, self.warnings)
        sections = {name: own.get(name, Seq()) for name in keywords.SECTIONS}
        steps: list[Step] = []
        for section in (
            reader.tasks(sections["pre_tasks"], context),
            reader.roles(sections["roles"], context) + reader.tasks(sections["tasks"], context),
            reader.tasks(sections["post_tasks"], context),
        ):
            steps += [*section, FlushHandlers()] if section else []
        own_handlers = reader.handlers(sections["handlers"], context)
        handlers: list[Task] = []
        read: list[Step] = []

        def take_handlers(more: list[Step]) -> None:
            read.extend(more)
            written = [one for listed in (*reader.role_handlers.values(), own_handlers) for one in listed]
            notified = {name for task in (*tasks_in(read), *written) for name in task.notify}
            handlers[:] = _last_of_each_name(written, notified)

        take_handlers(steps)
        reader.on_late_steps = take_handlers
        if not reads_late(steps):
            notified = [name for task in (*tasks_in(steps), *handlers) for name in task.notify]
            self._check_notified(notified, handlers, reader.broken_names)
        return Play(
            name=own.get("name") or hosts,
            hosts=hosts,
            origin=origin,
            variables=merged(variables, {"playbook_dir": context.magic_variables["playbook_dir"]}),
            role_defaults=reader.role_defaults,
            gates=gates,
            steps=steps,
            handlers=handlers,
            serial=own.get("serial"),
            max_fail_percentage=own.get("max_fail_percentage"),
            force_handlers=own.get("force_handlers", False),
            any_errors_fatal=own.get("any_errors_fatal", False),
            connection=own.get("connection"),
            remote_user=own.get("remote_user"),
            prompts=prompts,
            late_files=late_files,
            become=context.settings.get("become", False),
            become_user=context.settings.get("become_user"),
            port=own.get("port"),
            gather_facts=own.get("gather_facts", True),
        )

    def _check_notified(self, notified: list[str], handlers: list[Task], broken_names: set[str]) -> None:
        names = {name for handler in handlers for name in (handler.name, *handler.listen)}
        if any(map(is_template, names)):
            return
        for name in notified:
            if name not in names and name not in broken_names and not is_template(name):
                remedy = did_you_mean(name, names) or "Add it under the play's `handlers:`."
                self.mistakes.add(InputError(f"no handler is called '{name}'", origin_of(name), remedy))


def playbook_in_collection(name: str) -> Path | None:
    """The playbook that `ns.collection.name` stands for."""
    stem = None if name.endswith((".yml", ".yaml")) else in_collection(name, "playbooks")
    return next(filter(Path.is_file, map(stem.with_suffix, (".yml", ".yaml"))), None) if stem else None


def _read_document(path: Path) -> Seq:
    document, origin = load_yaml(path), Origin(str(path))
    if isinstance(document, Seq) and document:
        return document
    if isinstance(document, Map) and any(
        isinstance(group, Map) and group.keys() & {"hosts", "children"} for group in document.values()
    ):
        remedy = "The inventory comes first on the command line, and then the playbook."
        raise InputError("this looks like an inventory, not a playbook", origin, remedy)
    raise InputError("this is no playbook" if document else "the playbook is empty", origin, _SHAPE)


def _last_of_each_name(handlers: list[Task], notified: set[str]) -> list[Task]:
    """The last handler of a name answers to it. Earlier ones stay, for what they listen to."""
    last = {handler.name: handler for handler in handlers}
    return [
        replace(handler, name=f"{handler.role or 'play'} : {handler.name}")
        if handler.name in notified and last[handler.name] is not handler
        else handler
        for handler in handlers
    ]
