"""`hostname`: the board's name, now and after a reboot."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from jetprov.modules.contract import Change, Module, Situation
from jetprov.modules.util.config_file import switch, together
from jetprov.parsing.arguments import Arguments, Word
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query, ReadText
from jetprov.remote.steps import Restore, Run


class HostnameArguments(Arguments):
    name: Annotated[Word, StringConstraints(max_length=64)] = Field(
        pattern=r"^[A-Za-z0-9][A-Za-z0-9-]*(\.[A-Za-z0-9-]+)*$", description="Letters, digits, `-` and `.`."
    )
    use: Literal["systemd", "debian"] = Field("systemd", description="Has no effect: systemd is always told.")


class Hostname(Module[HostnameArguments, tuple[str, str]]):
    """Sets the host name. As with Ansible, `/etc/hosts` is left as it is."""

    name = "hostname"
    Arguments = HostnameArguments

    def observe(self, board: Reader, situation: Situation) -> tuple[str, str]:
        saved, running = board.ask(ReadText("/etc/hostname")), board.ask(Query(["uname", "-n"]))
        lines = (line.strip() for line in (saved.value or "").splitlines())
        return next((line for line in lines if line[:1] not in "#"), ""), running.value.answer(
            "uname"
        ).strip()

    def diff(self, state: tuple[str, str], situation: Situation) -> Change:
        name, (saved, running) = self.arguments.name, state
        # The running name comes first, so that the undo sets it last: saving a name also sets it.
        now = switch("running", running, name, Run(["hostname", name]), Run(["hostname", running]))
        later = switch("saved", saved, name, _save(name), _save(saved))
        later = replace(later, undo=[*(later.undo or ()), Restore("/etc/hostname")])
        parts = [now] * (state != (name, name)) + [later] * (saved != name)
        short, _, domain = name.partition(".")
        facts = {
            "ansible_hostname": short,
            "ansible_nodename": name,
            "ansible_fqdn": name,
            "ansible_domain": domain,
        }
        return replace(
            together(*parts, touches_inference=False),
            witnesses=["/etc/hostname"],
            result={"name": name, "ansible_facts": facts},
        )


def _save(name: str) -> Run:
    return Run(["hostnamectl", "--static", "set-hostname", name])
