"""A case of the differential suite: one file of cases/. test_differential.py describes the format."""

import re
import textwrap
from pathlib import Path

import yaml
from pydantic import BaseModel

FOLDER = Path(__file__).with_name("cases")
_PLAY = "- hosts: all\n  become: true\n  gather_facts: false\n  tasks:\n"
_NESTED = ("pre_tasks", "tasks", "post_tasks", "handlers", "block", "rescue", "always")


class Case(BaseModel, extra="forbid"):
    playbook: str
    boards: int = 1
    setup: str = ""
    files: dict[str, str] = {}
    inventory: dict[str, object] = {}
    flags: list[str] = []
    fails: bool = False
    probes: dict[str, str] = {}
    differs: dict[str, str] = {}

    @classmethod
    def named(cls, name):
        """The playbook stays text, since how a value is written is part of what is compared."""
        *head, body = re.split(r"^---\n", (FOLDER / f"{name}.yml").read_text(), maxsplit=1, flags=re.M)
        if not {"hosts", "import_playbook"} & _keys(yaml.compose(body), nested=()):
            body = _PLAY + textwrap.indent(body, "    ")
        return cls(playbook=body, **(yaml.safe_load("".join(head)) or {}))

    def words(self):
        """The modules and keywords of its plays and tasks, without collection prefixes."""
        texts = [self.playbook, *(text for name, text in self.files.items() if re.search(r"\.ya?ml$", name))]
        return {key.rpartition(".")[2] for text in texts for key in _keys(yaml.compose(text), _NESTED)}


def names():
    return sorted(path.stem for path in FOLDER.glob("*.yml"))


def _keys(node, nested):
    entries = node.value if isinstance(node, yaml.SequenceNode) else []
    pairs = [pair for entry in entries if isinstance(entry, yaml.MappingNode) for pair in entry.value]
    below = (_keys(value, nested) for key, value in pairs if key.value in nested)
    return {key.value for key, _ in pairs}.union(*below)
