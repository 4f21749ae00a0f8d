import textwrap
from typing import ClassVar

import pytest
from pydantic import AliasChoices, ConfigDict, Field

from jetprov.errors import InputError, each_error
from jetprov.parsing.arguments import Arguments, FileMode
from jetprov.playbook.loader import load_playbook


class Command(Arguments):
    free_form: ClassVar[str | None] = "cmd"
    cmd: str
    chdir: str | None = None
    creates: str | None = None


class File(Arguments):
    path: str = Field(validation_alias=AliasChoices("path", "dest"))
    mode: FileMode | None = None
    owner: str | None = None


class Template(Arguments):
    src: str


class SetFact(Arguments):
    model_config = ConfigDict(extra="allow")


MODULES = {"command": Command, "file": File, "template": Template, "set_fact": SetFact}


@pytest.fixture
def load(tmp_path):
    """Writes site.yml and the files beside it, and loads it."""

    def load(playbook, files=None, role_paths=()):
        for name, text in {"site.yml": playbook, **(files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text).lstrip("\n"))
        return load_playbook(tmp_path / "site.yml", MODULES, role_paths)

    return load


@pytest.fixture
def load_task(load):
    return lambda task: load(f"- hosts: all\n  tasks:\n  - {task}\n").plays[0].steps[0]


@pytest.fixture
def mistakes(load):
    def mistakes(playbook, files=None):
        with pytest.raises(InputError) as caught:
            load(playbook, files)
        return each_error(caught.value)

    return mistakes
