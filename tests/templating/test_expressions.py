"""Filters, tests and lookups give what Ansible gives. The long test holds the table to the real thing."""

import json
from pathlib import Path

import pytest
import yaml

from jetprov.errors import InputError
from jetprov.parsing.values import Text, plain
from jetprov.parsing.yaml_loader import parse_yaml
from jetprov.templating.scope import Scope
from tests.ansible_tools import ansible, write_files

LINES = Path(__file__).with_name("expressions.txt").read_text("utf-8").splitlines()[1:]
CASES = {line.partition(" => ")[0]: json.loads(line.partition(" => ")[2]) for line in LINES}
VARIABLES = {
    "names": ["a", "b"],
    "newline": "\n",
    "users": [{"name": "a", "keys_": ["k1", "k2"]}, {"name": "b", "keys_": ["k3"]}],
}
FILES = {
    "files/a.txt": "A\n",
    "files/b.txt": "B\n",
    "files/tree/one": "1",
    "files/tree/sub/two": "2",
    "templates/list.j2": "{% for n in names %}\n  {{ n }}\n{% endfor %}\n",
    "templates/header.j2": '#jinja2: lstrip_blocks: True, variable_start_string:"[%", '
    'variable_end_string:"%]"\n  {% if true %}\n{{ x }} [% names[0] %]\n  {% endif %}\n',
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("expressions"), FILES)


@pytest.fixture
def scope(folder):
    return Scope(VARIABLES, {"ansible_search_path": [str(folder)]})


@pytest.mark.parametrize("expression", CASES)
def test_expression(scope, expression):
    (result,) = plain(scope.render(Text(f"{{{{ [{expression}] }}}}")))
    assert json.dumps(result, sort_keys=True) == json.dumps(CASES[expression], sort_keys=True)


@pytest.mark.long
def test_the_table_is_what_ansible_says(folder):
    # Collections are not installed, and Ansible's subelements lookup would alter `users` for the others.
    apart = ("community.", "query('subelements'")
    cases = {key: value for key, value in CASES.items() if not any(word in key for word in apart)}
    content = "{{ [" + ", ".join(f"({expression})" for expression in cases) + "] | to_json }}"
    task = {"copy": {"content": content, "dest": str(folder / "said.json")}}
    play = {"hosts": "localhost", "gather_facts": False, "vars": VARIABLES, "tasks": [task]}
    (folder / "play.yml").write_text(yaml.safe_dump([play]))
    ansible("playbook", "play.yml", cwd=folder)
    assert dict(zip(cases, json.loads((folder / "said.json").read_text()), strict=True)) == cases


@pytest.mark.parametrize(
    ("lookup", "terms", "items"),
    [
        ("dict", "{a: '{{ names[0] }}'}", [{"key": "a", "value": "a"}]),
        ("items", "['{{ names }}', c]", ["a", "b", "c"]),
        ("sequence", "end={{ names | length }}", ["1", "2"]),
        ("first_found", "[{files: ['{{ absent }}.yml', nowhere], skip: true}]", []),
        ("nested", "['{{ names }}', [1]]", [["a", 1], ["b", 1]]),
    ],
)
def test_loops(scope, lookup, terms, items):
    assert scope.loop(lookup, parse_yaml(terms, "f")) == items


def test_a_password_is_made_once_and_kept_private(scope, folder):
    first, second = (scope.render(Text("{{ lookup('password', 'keys/db length=30') }}")) for _ in "12")
    assert first == second == (folder / "keys/db").read_text().strip()
    assert (len(first), (folder / "keys/db").stat().st_mode & 0o777) == (30, 0o600)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("lookup('flie', 'a')", "Did you mean 'file'?"),
        ("lookup('file', 'a.txt', strip=true)", "'strip'"),
        ("lookup('first_found', ['x', 'y'])", "none of: x, y"),
        ("lookup('sequence', 'start=5 end=1')", "never reaches"),
        ("lookup('sequence', 'end=999999999')", "at most"),
        ("lookup('sequence', 'end=2 stride=0')", "cannot read"),
        ("lookup('dict', names)", "needs a mapping"),
        ("lookup('vars', 'absent')", "'absent' is undefined"),
        ("lookup('pipe', 'echo no >&2; exit 3')", "exited with 3: no"),
        ("users | subelements('nope')", "no 'nope'"),
        ("range(99) | product(repeat=9)", "more than 100,000"),
        ("'x' | password_hash('des')", "knows md5"),
        ("'&a [*a]' | from_yaml", "as YAML"),
        ("undef('set the camera')", "set the camera"),
    ],
)
def test_mistakes(scope, expression, words):
    with pytest.raises(InputError) as caught:
        scope.render(parse_yaml(f'\n"{{{{ {expression} }}}}"', "site.yml"))
    assert words in str(caught.value)
    assert str(caught.value).startswith("site.yml:2")
