from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AliasChoices, Field, field_validator

from jetprov.errors import InputError, Origin, each_error
from jetprov.parsing.arguments import Arguments, FileMode, OneOrMany, Version, Word, validate
from jetprov.parsing.yaml_loader import parse_yaml
from jetprov.templating.scope import Scope


class Contexts(Arguments):
    type: Literal["dla_contexts"]
    min: int = Field(ge=1)


class Probe(Arguments):
    type: Literal["command"]
    cmd: str


class Example(Arguments):
    path: str = Field(validation_alias=AliasChoices("path", "dest"))
    state: Literal["present", "absent"] = "present"
    mode: FileMode | None = None
    l4t: Version | None = None
    names: OneOrMany[Word] = Field(default_factory=list)
    gates: OneOrMany[Annotated[Contexts | Probe, Field(discriminator="type")]] = Field(default_factory=list)
    probe: bool | Probe = False

    @field_validator("path")
    @classmethod
    def _below_root(cls, path, info):
        if not path.startswith(info.context):
            raise ValueError(f"must be below {info.context}")
        return path


def check(text):
    value = Scope(parse_yaml("bits: 0644", "vars")).render(parse_yaml(text, "f"))
    return validate(Example, value, origin=Origin("f", 1), what="example", context="/")


def test_values_arrive_as_they_were_written():
    example = check("{dest: /a, l4t: 35.10, names: 010, gates: {type: command, cmd: x}}")
    assert (example.path, example.l4t, example.names) == ("/a", "35.10", ["010"])
    assert example.gates == [Probe(type="command", cmd="x")]


def test_validated_text_is_no_template():
    probe = validate(Probe, parse_yaml("{type: command, cmd: '{{ x }}'}", "f"), origin=None, what="probe")
    assert type(probe.cmd) is str


@pytest.mark.parametrize("written", ["0644", "'0644'", "'644'", "0o644", "'{{ bits }}'", "\"{{ '644' }}\""])
def test_modes(written):
    assert check(f"{{path: /a, mode: {written}}}").mode == 0o644


@given(st.integers(0, 0o7777))
def test_a_mode_is_never_read_as_decimal(mode):
    assert check(f"{{path: /a, mode: 0{mode:o}}}").mode == mode
    if mode:
        with pytest.raises(InputError, match=f'write "0{mode:o}"'):
            check(f"{{path: /a, mode: {mode:o}}}")


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("state: absent\npth: /a", 2, "Did you mean 'path'?"),
        ("state: absent", 1, "example: 'path' is required"),
        ("path: /a\ndest: /b", 2, "names for one argument"),
        ("state: absent\npath: a", 2, "example: path: must be below /"),
        ("path: 5", 1, "path must be text, not a number\nPut it in quotes."),
        ("path: /a\nstate:\n  absnt", 3, "Did you mean 'absent'?"),
        ("path: /a\nmode: u+x", 2, "octal digits"),
        ("path: /a\nmode: '0888'", 2, "octal digits"),
        ("path: /a\nmode: '{{ 600 + 44 }}'", 2, "decimal"),
        ("path: /a\nnames:\n- a\n- yes", 4, "names[1] must be text"),
        ("path: /a\ngates:\n- cmd: x\n  type: comand", 4, "Did you mean 'command'?"),
        ("path: /a\ngates:\n- cmd: x", 3, "'type' is required"),
        ("path: /a\ngates:\n- type: dla_contexts\n  mn: 8", 4, "Did you mean 'min'?"),
        ("path: /a\ngates:\n- {type: dla_contexts, min: 8, cmd: x}", 3, "Choose from: min, type."),
        ("path: /a\ngates:\n  type: dla_contexts\n  min: 0", 4, "gates.min: must be greater"),
        ("path: /a\nprobe:\n  type: command\n  cnd: x\n  cmd: x", 4, "unknown argument 'cnd'"),
        ("path: /a\nprobe: {type: command}", 2, "'cmd' is required"),
        ("path: /a\nprobe: maybe", 2, "probe must be true or false"),
        ("[path]", 1, "example must be a mapping, not a list"),
    ],
)
def test_a_mistake_is_one_error_at_its_line(text, line, words):
    with pytest.raises(InputError) as caught:
        check(text)
    [error] = each_error(caught.value)
    assert words in str(error)
    assert error.origin.line == line


def test_all_mistakes_are_reported():
    with pytest.raises(InputError) as caught:
        check("colour: red\npath: a\nmode: 644")
    assert [error.origin.line for error in each_error(caught.value)] == [1, 2, 3]
