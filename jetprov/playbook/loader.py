"""Loads a playbook with everything that it imports, and reports all its mistakes at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jetprov.errors import InputError, Origin, did_you_mean
from jetprov.inventory.variable_files import load_variables
from jetprov.language.mistakes import Mistakes
from jetprov.language.schema import Arguments
from jetprov.language.source import load_yaml
from jetprov.language.templating import check_templates
from jetprov.language.values import Map, Seq, Text, kind_of, merged, origin_of
from jetprov.playbook import keywords
from jetprov.playbook.context import Context
from jetprov.playbook.keywords import read_keywords, read_text
from jetprov.playbook.model import FlushHandlers, Play, Playbook, Step, Task, tasks_in
from jetprov.playbook.steps import StepReader, without_prefix

MAX_PLAYS = 1000

_SHAPE = "A playbook is a list of plays: `- hosts: all`, with `tasks:` or `roles:` below it."


def load_playbook(
    path: Path,
    modules: Mapping[str, type[Arguments]],
    role_paths: Sequence[Path] = (),
    keywords: Mapping[str, object] | None = None,
) -> Playbook:
    """`keywords` hold wherever the playbook does not set them, as -b asks."""
    reader = _PlayReader(modules, role_paths, Mistakes())
    plays = reader.plays(Context(path.parent, (path,), settings=keywords or {}))
    reader.mistakes.raise_any()
    return Playbook(path, plays)


@dataclass
class _PlayReader:
    modules: Mapping[str, type[Arguments]]
    role_paths: Sequence[Path]
    mistakes: Mistakes
    entries_read: int = 0

    def plays(self, context: Context) -> list[Play]:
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
                key = next((key for key in entry if without_prefix(key) == "import_playbook"), None)
                plays += (
                    self._import(entry, key, origin, context) if key else [self._play(entry, origin, context)]
                )
        return plays

    def _import(self, entry: Map, key: str, origin: Origin, context: Context) -> list[Play]:
        own = read_keywords(entry, ("name", "tags", "vars", "when"), "import_playbook", self.mistakes, [key])
        path = context.find_file(read_text(entry[key], "`import_playbook`", entry.value_origin(key)), ".")
        return self.plays(
            replace(context.within(own, origin).reading(path, origin), playbook_dir=path.parent)
        )

    def _play(self, entry: Map, origin: Origin, context: Context) -> Play:
        if "hosts" not in entry and any(without_prefix(key) in self.modules for key in entry):
            raise InputError("this is a task, where a play should be", origin, _SHAPE)
        own = read_keywords(entry, keywords.PLAY, "a play", self.mistakes, skip=["gates"])
        if entry.get("hosts") in (None, [], ""):
            self.mistakes.add(
                InputError("the play names no hosts", origin, "Add `hosts: all`, or name a group.")
            )
        hosts = Text(",".join(own.get("hosts", ())), entry.value_origin("hosts"))
        gates = entry.get("gates")
        with self.mistakes.collect():
            check_templates(gates)
        # What `import_playbook` sets counts as the play's own variables.
        layers = [own.pop("vars", {}), context.variables]
        for name in own.get("vars_files", ()):
            with self.mistakes.collect():
                layers.append(load_variables(context.find_file(name, "vars")))
                check_templates(layers[-1])
        context = replace(context, variables=Map()).within(own, origin)

        reader = StepReader(self.modules, self.role_paths, self.mistakes)
        sections = {name: own.get(name, Seq()) for name in keywords.SECTIONS}
        steps: list[Step] = []
        for section in (
            reader.tasks(sections["pre_tasks"], context),
            reader.roles(sections["roles"], context) + reader.tasks(sections["tasks"], context),
            reader.tasks(sections["post_tasks"], context),
        ):
            steps += [*section, FlushHandlers()] if section else []
        own_handlers = reader.handlers(sections["handlers"], context)
        handlers = [
            handler for listed in (*reader.role_handlers.values(), own_handlers) for handler in listed
        ]
        notified = [name for task in (*tasks_in(steps), *handlers) for name in task.notify]
        self._check_notified(notified, handlers, reader.broken_names)
        return Play(
            name=own.get("name") or hosts,
            hosts=hosts,
            origin=origin,
            variables=merged(*layers, {"playbook_dir": context.magic_variables["playbook_dir"]}),
            role_defaults=reader.role_defaults,
            gates=gates,
            steps=steps,
            handlers=_last_of_each_name(handlers, set(notified)),
            serial=own.get("serial"),
            max_fail_percentage=own.get("max_fail_percentage"),
        )

    def _check_notified(self, notified: list[str], handlers: list[Task], broken_names: set[str]) -> None:
        names = {name for handler in handlers for name in (handler.name, *handler.listen)}
        for name in notified:
            if name not in names and name not in broken_names:
                remedy = did_you_mean(name, names) or "Add it under the play's `handlers:`."
                self.mistakes.add(InputError(f"no handler is called '{name}'", origin_of(name), remedy))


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
