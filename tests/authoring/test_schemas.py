"""An editor, given the schemas, offers the right names, passes the project's own files and marks mistakes."""

import functools
import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from jetprov.authoring.schemas import SCHEMAS
from jetprov.engine.project.settings import KNOWN_VARIABLES
from tests.driving import jetprov

ROOT = Path(__file__).parents[2]
OWN_FILES = {
    "inventory": ["inventory/fleet.yml"],
    "variables": ["inventory/lab/*_vars/*.yml", "molecule/*/project/group_vars/*.yml"],
    "playbook": ["playbooks/*.yml", "inventory/lab/*.yml"],
    "tasks": ["roles/*/tasks/*.yml"],
}


@functools.cache
def editor(kind):
    schema = json.loads(json.dumps(SCHEMAS[kind]()))
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


def complaints(kind, text):
    return [error.message for error in editor(kind).iter_errors(yaml.safe_load(text))]


@pytest.mark.parametrize("kind", OWN_FILES)
def test_the_projects_own_files_pass(kind):
    files = [file for pattern in OWN_FILES[kind] for file in ROOT.glob(pattern)]
    assert files
    assert {file: found for file in files if (found := complaints(kind, file.read_text()))} == {}


@pytest.mark.parametrize(
    ("kind", "text", "marked"),
    [
        ("inventory", "all: {host: {a: }}", "'host'"),
        ("inventory", "all: {hosts: {a: {jetson_libraries: [{nme: x}]}}}", "'nme'"),
        ("variables", "jetson_gates: [{name: a, type: dla_context}]", "'dla_context'"),
        ("variables", "jetson_gates: [{name: a, type: latency, min: 8}]", "'min'"),
        ("playbook", "[{hosts: all, tasks: [{block: [{copy: {dst: /a}}]}]}]", "'dst'"),
        ("tasks", "[{file: {path: /a, state: folder}}]", "'folder'"),
    ],
)
def test_a_mistake_is_marked(kind, text, marked):
    (complaint,) = complaints(kind, text)
    assert marked in complaint


def test_templates_aliases_and_free_text_pass():
    tasks = "[{file: {dest: /a, state: '{{ s }}'}, gates: false}, {shell: ls}, {copy: '{{ item }}'}]"
    assert complaints("tasks", tasks) == []


def test_every_variable_is_offered_and_a_roles_have_their_arguments_description():
    offered = json.loads(jetprov("schema").expect(0).stdout)["definitions"]["variables"]["properties"]
    assert set(KNOWN_VARIABLES) <= offered.keys()
    assert offered["jetson_clocks"]["examples"] == [True, False]
    assert "low-disk" in offered["jetson_waivers"]["items"]["properties"]["rule"]["examples"]
    assert "name or id" in offered["jetson_power_mode"]["description"]
