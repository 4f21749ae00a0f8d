"""INI files, folders, programs and lists of hosts."""

import json
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import InputError
from jetprov.inventory.ini_format import read_ini
from jetprov.inventory.loader import load_inventory
from jetprov.inventory.patterns import limit_from
from jetprov.inventory.tree import Tree
from jetprov.parsing.error_collector import Mistakes
from jetprov.parsing.values import plain, source_text
from tests.ansible_tools import ansible, write_files

INI = r"""# A comment
; and another
bench:2222 ansible_user=nvidia  # a remark
[all]
spare

[cameras]
cam-[01:03] l4t=35.10 quoted="35.10" word=yes flag=True mode=0644 id=2_19 none=None
cam-[08:12:2] ansible_host=10.0.0.8 text="two words" empty= list="[1, 'a']" path='C:\d' t="{{ word }}"
[fd00::1]:22

[rovers]   # a remark
nx-[a:b] negative=-1 pair=1,2 hash=a#b
cam-01 extra=1

[empty]
[fleet:children]
cameras
rovers

[fleet:vars]
l4t = 35.10
id='2_19'
text=two words # stays
number=1 # goes
map={"a": [1.5, True]}
word=fleet
[all:vars]
ansible_ssh_common_args='-o ProxyJump=gate'
"""
LISTING = {
    "lab": {"hosts": ["dev-1"], "vars": {"v": 1.5}, "children": ["racks"]},
    "racks": ["dev-2", "cam-01"],
}
PROGRAM = f"""#!{sys.executable}
import json, sys
print(json.dumps({LISTING} if sys.argv[1] == "--list" else {{"asked": sys.argv[2]}}))
"""
FOLDER = {
    "inv/10-static.ini": INI,
    "inv/20-more.yml": "cameras: {hosts: {cam-02: {word: later}}, vars: {lens: 4}}",
    "inv/30-program": PROGRAM,
    "inv/deeper/hosts": "[deep]\ndeep-1",
    "inv/README.md": "Not [an inventory",
    "inv/.hidden": "[broken",
    "inv/group_vars/rovers.yml": "wheels: 6",
    "inv/host_vars/dev-2": "own: true",
    "second": "[rovers]\nnx-a pair=second\nnx-z",
}
MAGIC = ("inventory_", "group_names", "groups")


def everything(inventory):
    variables = {
        host: {name: value for name, value in inventory.variables(host).items() if not name.startswith(MAGIC)}
        for host in inventory.hosts
    }
    return plain(variables), {name: sorted(hosts) for name, hosts in inventory.groups.items() if hosts}


def load(folder, text, name="hosts"):
    return load_inventory(write_files(folder, {name: text}) / name)


def test_every_kind_of_source_agrees_with_ansible(tmp_path):
    write_files(tmp_path, FOLDER)
    said = json.loads(
        ansible("inventory", "-i", "inv", "-i", "second", "-i", "a,b:23", "--list", cwd=tmp_path)
    )
    hostvars = said.pop("_meta")["hostvars"]

    def members(name):
        group = said.get(name, {})
        return {
            *group.get("hosts", ()),
            *(host for child in group.get("children", ()) for host in members(child)),
        }

    variables, groups = everything(
        load_inventory(tmp_path / "inv", more=[tmp_path / "second", Path("a,b:23")])
    )
    assert groups == {name: sorted(members(name)) for name in said}
    assert variables == {host: hostvars.get(host, {}) for host in members("all")}
    assert len(variables) == 17


def test_ini_numbers_keep_their_source_text(tmp_path):
    inventory = load(tmp_path, INI)
    names = ("l4t", "quoted", "mode", "id")
    assert [source_text(inventory.variables("cam-02")[name]) for name in names] == [
        "35.10",
        "35.10",
        "0644",
        "2_19",
    ]
    assert source_text(inventory.variables("nx-a")["l4t"]) == "35.10"
    assert inventory.variables("nx-a").value_origin("l4t").line == 22


@pytest.mark.parametrize("name", ["hosts", "hosts.ini"])
@pytest.mark.parametrize("ending", ["\r\n", " \t\n", "\r"])
def test_how_a_file_was_saved_makes_no_difference(tmp_path, name, ending):
    saved = load(tmp_path, "\ufeff" + INI.replace("\n", ending), name)
    assert everything(saved) == everything(load(tmp_path, INI))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("hosts", "cam"),
        ("hosts", "cam:22"),
        ("hosts", "cam a='b: c'"),
        ("hosts.yml", "[g]\ncam"),
        ("hosts", "# a=b\n---\nall:\n  hosts:\n    cam:"),
        ("hosts.ini", "all: {hosts: cam}"),
        ("hosts", '{"all": {"hosts": {"cam": {}}}}'),
    ],
)
def test_the_content_tells_the_format(tmp_path, name, text):
    assert load(tmp_path, text, name).hosts == ["cam"]


def test_a_program_with_meta_is_asked_once_and_its_versions_stay(tmp_path):
    listing = '{"g": ["h"], "_meta": {"hostvars": {"h": {"v": 35.10, "u": {"__ansible_unsafe": "{{"}}}}}'
    variables = load(tmp_path, f"#!/bin/sh\n[ $1 = --list ] && echo '{listing}'").variables("h")
    assert (source_text(variables["v"]), type(variables["u"])) == ("35.10", str)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("[a b]\nh", 1, "head of a section"),
        ("h\n[a\nb", 2, "head of a section"),
        ("[a:var]\nx=1", 1, "Did you mean 'vars'?"),
        ("[cameras]\nh\n[camera:vars]\nx=1", 3, "Did you mean 'cameras'?"),
        ("[a:children]\nb", 2, "no group 'b'"),
        ("[a]\nh\nansible_user=me", 3, "[a:vars]"),
        ("[a]\nh user = me", 2, "no spaces"),
        ("[a]\nh x='open", 2, "not closed"),
        ("[all:vars]\nx=1\n\nx=2", 4, "lines 2 and 4"),
        ("[a:children]\nb\n[b:children]\na", 4, "contain each other"),
        ("plugin: amazon.aws.aws_ec2", 1, "inventory plugin"),
        ("#!/bin/sh\necho no token >&2; exit 3", 0, "exited with 3: no token"),
        ("#!/bin/sh\necho hello", 0, "printed no JSON"),
        ("#!/bin/sh\r\necho {}", 0, "CRLF"),
        ("""#!/bin/sh\necho '{"g": {"host": []}}'""", 0, "cannot have 'host'"),
    ],
)
def test_a_bad_source_names_its_line_and_cause(tmp_path, text, line, words):
    with pytest.raises(InputError) as caught:
        load(tmp_path, text)
    assert words in str(caught.value)
    assert caught.value.origin.line == line


@given(st.lists(st.sampled_from([*"[]:=#;'\"\\ \n\n{}(),.-1a", "vars", "children", "True", "\0"])))
def test_any_ini_text_is_read_or_refused_with_a_line(words):
    tree = Tree(mistakes := Mistakes())
    read_ini("".join(words), "f", tree, is_secret=False)
    try:
        mistakes.raise_any()
    except InputError as error:
        origin = error.origin
    else:
        return
    assert origin.line > 0


def test_localhost_exists_only_for_a_pattern_that_names_it(tmp_path):
    inventory = load(tmp_path, "cam\n[all:vars]\nansible_connection=ssh\nx=1")
    assert [inventory.select(pattern) for pattern in ("all", "*", "localhost")] == [
        ["cam"],
        ["cam"],
        ["localhost"],
    ]
    assert [inventory.variables("localhost")[name] for name in ("ansible_connection", "x")] == ["local", 1]


def test_a_limit_from_a_file(tmp_path):
    (tmp_path / "retry").write_bytes(b"\xef\xbb\xbfcam-01 \r\n\r\n# not this\r\nnx-a\r\n")
    assert load(tmp_path, INI).select(limit_from(f"@{tmp_path}/retry,bench")) == ["cam-01", "nx-a", "bench"]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"hosts": "cam\n[all:vars]\nansible_ssh_common_args: -o ProxyJump=gate"}, "hosts:3: .*name=value"),
        ({"hosts": "cam ; by the door"}, "use '#'"),
        ({"hosts": "cam\u200b"}, "U\\+200B"),
        ({"hosts": f"cam note='{'x' * 70_000}'"}, "64 KiB"),
        ({"hosts": "\n$ANSIBLE_VAULT;1.1;AES256\n6162"}, "hosts:2: an encrypted file"),
        ({"hosts": "cam", "group_vars/all": "# Keys\n---\n$ANSIBLE_VAULT;1.1;AES256\n61"}, "all:3: an encr"),
    ],
)
def test_a_slip_that_would_pass_for_something_else(tmp_path, files, words):
    with pytest.raises(InputError, match=words):
        load_inventory(write_files(tmp_path, files) / "hosts")


def test_json_as_a_program_saves_it(tmp_path):
    text = json.dumps({"all": {"hosts": {"cam": {"mark": "\U0001f4f7"}}}}, indent="\t")
    inventory = load_inventory(write_files(tmp_path, {"hosts": text}) / "hosts")
    assert inventory.variables("cam")["mark"] == "\U0001f4f7"
