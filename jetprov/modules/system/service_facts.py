"""`service_facts`: systemd's services as a fact."""

from jetprov.errors import UnreadableOutput
from jetprov.modules.contract import Change, Module, Situation
from jetprov.parsing.arguments import Arguments
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query

_FLAGS = ("--type=service", "--all", "--plain", "--no-legend", "--full")


class ServiceFacts(Module[Arguments, tuple[str, str]]):
    """Sets the fact `services`: by unit, its `name`, `state` (such as `running`), `status` and `source`."""

    name = "service_facts"
    Arguments = Arguments

    def observe(self, board: Reader, situation: Situation) -> tuple[str, str]:
        loaded, files = (
            board.ask(Query(["systemctl", verb, *_FLAGS])) for verb in ("list-units", "list-unit-files")
        )
        return loaded.value.answer("systemctl"), files.value.answer("systemctl")

    def diff(self, state: tuple[str, str], situation: Situation) -> Change:
        statuses = {row[0]: row[1] for row in _rows(state[1], 2)}
        states = {name: "unknown" if "@." in name else "inactive" for name in statuses}
        for name, load, active, detail in _rows(state[0], 4):
            states[name] = "running" if detail == "running" else "stopped"
            if load in ("not-found", "masked") or active == "failed":
                statuses[name] = "failed" if load == "loaded" else load
            statuses.setdefault(name, active)
        services = {
            name: {"name": name, "state": states[name], "status": statuses[name], "source": "systemd"}
            for name in states
        }
        return Change(result={"ansible_facts": {"services": services}})


def _rows(listing: str, width: int) -> list[list[str]]:
    rows = [line.lstrip("*● ").split()[:width] for line in listing.splitlines() if line.strip()]
    if any(len(row) < width for row in rows):
        raise UnreadableOutput("systemd's list of services", listing)
    return rows
