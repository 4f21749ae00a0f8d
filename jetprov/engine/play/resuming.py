"""Which play measures the changes that earlier runs have left on a board."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from jetprov.engine.project import settings
from jetprov.engine.project.variables import Variables
from jetprov.errors import InputError
from jetprov.playbook.model import Play
from jetprov.templating.lookup_context import only_guessing
from jetprov.templating.scope import NotKnownYet


def measuring_play(variables: Variables, owed: Mapping[str, str], *, is_stale: bool) -> Play | None:
    """The first that has the gates which they owe a pass, and that rebuilds what they have left stale.

    `owed` gives each gate's playbook. Only that one can drop the gate, so for another there may be no play.
    """
    project = variables.project
    gates = {play: _gate_names(variables, play) for play in project.plays_by_host[variables.host]}

    def fitness(play: Play) -> tuple[int, bool]:
        tasks = filter(project.runs, play.tasks()) if is_stale else ()
        mends = any(project.modules[task.module].mends_stale for task in tasks)
        return sum(name in gates[play] for name in owed), mends

    best = max(gates, key=fitness)
    lacks = any(
        name not in gates[best] and playbook != project.playbook_key for name, playbook in owed.items()
    )
    return None if lacks else best


def _gate_names(variables: Variables, play: Play) -> Collection[str]:
    with only_guessing(), suppress(InputError, NotKnownYet):
        return settings.gates_of(variables.copy().scope(play), play, variables.project).keys()
    return ()
