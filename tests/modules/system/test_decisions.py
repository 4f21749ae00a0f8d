"""The system modules' parsers and decisions, with no board."""

import base64
import json
import zlib
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from jetprov.errors import JetprovError
from jetprov.facts import accounts
from jetprov.jetson.apt import Transaction
from jetprov.modules.contract import Module, Situation
from jetprov.modules.packages import _openpgp, apt
from jetprov.modules.system.alternatives import parse_choice
from jetprov.modules.system.authorized_key import parse_entry
from jetprov.registry import on_demand
from jetprov.remote.reader import Reader
from jetprov.remote.steps import Run, Write

MODULES = on_demand("jetprov.modules", Module)
SITUATION = Situation(None, "nvidia", may_reboot=False)
ARMOUR = Path(__file__).with_name("keys").joinpath("one.asc").read_bytes()
# As gpg gave it.
FINGERPRINT = "55A5AAA8F30765F4832CC533F75B3EB826D1F64C"


class EmptyBoard:
    """It has no files, and its programs print what `says` gives for a part of their words or input."""

    def __init__(self, says=None):
        self.says, self.trips = says or {}, 0

    def __call__(self, requests):
        self.trips += 1
        return [{"value": self._answer(request)} for request in requests]

    def _answer(self, request):
        if request["verb"] == "run":
            asked = " ".join([*request["argv"], request["stdin"]])
            stdout = next((text for part, text in self.says.items() if part in asked), "")
            return {"code": 0, "stdout": stdout, "stderr": "", "timed_out": False}
        return {"resolve": request.get("path"), "tree": {}, "glob": []}.get(request["verb"])


def downloaded(data):
    """As the board's web client prints it."""
    return base64.b64encode(zlib.compress(json.dumps(base64.b64encode(data).decode()).encode())).decode()


def module(kind, arguments):
    return MODULES[kind](MODULES[kind].Arguments.model_validate(arguments), None)


def change_of(kind, board, **arguments):
    task = module(kind, arguments)
    return task.diff(task.observe(Reader(board, None), SITUATION), SITUATION)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("user", {"name": "a", "password": "$6$a", "groups": "video", "generate_ssh_key": True}),
        ("group", {"name": "a"}),
        ("authorized_key", {"user": "a", "key": "ssh-rsa AAAA"}),
        ("apt_key", {"url": "http://keys.invalid/key"}),
        ("apt_repository", {"repo": "deb copy:/srv ./"}),
        ("dpkg_selections", {"name": "vim", "selection": "hold"}),
        ("pip", {"requirements": "/r.txt", "virtualenv": "/v"}),
        ("systemd", {"name": "a", "enabled": True}),
        ("timezone", {"name": "UTC"}),
        ("hostname", {"name": "a"}),
        ("alternatives", {"name": "a", "path": "/a"}),
        ("mount", {"path": "/mnt/a", "state": "absent"}),
        ("locale_gen", {"name": "a"}),
        ("sysctl", {"name": "a.b", "value": "1"}),
        ("modprobe", {"name": "a"}),
        ("cron", {"name": "a", "job": "a"}),
        ("service_facts", {}),
    ],
)
def test_observing_takes_one_round_trip(kind, arguments):
    board = EmptyBoard()
    with suppress(JetprovError):
        module(kind, arguments).observe(Reader(board, None), SITUATION)
    assert board.trips == 1


def test_a_ppa_brings_its_line_and_the_key_that_launchpad_names():
    def board(fingerprint):
        record = json.dumps({"signing_key_fingerprint": fingerprint}).encode()
        answers = {"~deadsnakes/+archive/ubuntu/ppa": record, f"search=0x{fingerprint}": ARMOUR}
        return EmptyBoard({part: downloaded(data) for part, data in answers.items()})

    change = change_of("apt_repository", board(FINGERPRINT), repo="ppa:deadsnakes/ppa", codename="focal")
    written = {step.path: step.content.source for step in change.steps if isinstance(step, Write)}
    assert _openpgp.parse_keys(written.pop("/etc/apt/trusted.gpg"), "it")[0].fingerprint == FINGERPRINT
    line = b"deb https://ppa.launchpadcontent.net/deadsnakes/ppa/ubuntu focal main\n"
    assert written == {"/etc/apt/sources.list.d/ppa_deadsnakes_ppa_focal.list": line}
    with pytest.raises(JetprovError, match="not the key AAAA"):
        change_of("apt_repository", board("A" * 40), repo="ppa:deadsnakes", codename="focal")


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("user", {"name": "a", "password": "$6$hush"}),
        ("pip", {"name": "a", "extra_args": "--extra-index-url=https://me:hush@index.invalid/"}),
        (
            "mount",
            {"path": "/a", "src": "//a", "fstype": "cifs", "opts": "password=hush", "state": "mounted"},
        ),
    ],
)
def test_a_password_is_on_no_command_line_and_in_no_report(kind, arguments):
    change = change_of(kind, EmptyBoard({"--format=json": "[]"}), **arguments)
    words = [step.argv for step in (*change.steps, *change.undo) if isinstance(step, Run)]
    assert words
    assert "hush" not in repr((words, change.before, change.after, change.result))


@pytest.mark.parametrize(
    ("arguments", "verdict"),
    [
        ({"name": "Py_Yaml>=5,<7"}, "ok"),
        ({"name": "py-yaml", "version": "5.10"}, "ok"),
        ({"name": "py-yaml", "version": "5.1"}, "changed"),
        ({"name": "py-yaml, odd"}, "ok"),
        ({"name": "odd>=1"}, "changed"),
        ({"name": []}, "ok"),
        ({"name": "other", "state": "absent"}, "ok"),
        ({"name": "py-yaml[fast]"}, "only running tells"),
        ({"name": "py-yaml", "extra_args": "--upgrade"}, "only running tells"),
        ({"name": "torch-2.0-py3-none-any.whl"}, "only running tells"),
    ],
)
def test_pip_runs_only_where_its_list_cannot_answer(arguments, verdict):
    listing = json.dumps([{"name": "py.yaml", "version": "5.10"}, {"name": "odd", "version": "0.23ubuntu1"}])
    change = change_of("pip", EmptyBoard({"--format=json": listing}), **arguments)
    assert verdict == (
        "ok" if not change.steps else "changed" if change.predictable else "only running tells"
    )


@pytest.mark.parametrize(
    ("kind", "arguments", "reason"),
    [
        ("user", {"name": "-o"}, "cannot be a name"),
        ("user", {"name": "a", "password": "x\nroot:y"}, "one line"),
        ("mount", {"path": "/", "state": "absent"}, "root file system"),
        ("mount", {"path": "/a", "state": "mounted"}, "needs 'src'"),
        ("mount", {"path": "/a", "state": "present", "src": "UUID=", "fstype": "ext4"}, "names no device"),
        ("mount", {"path": "/a", "state": "remounted", "opts": "defaults, nofail"}, "no space"),
        ("modprobe", {"name": "a", "params": "a='b"}, "closing quotation"),
        ("timezone", {"name": "../../etc/passwd"}, "pattern"),
        ("pip", {"name": "--target=/"}, "extra_args"),
        ("apt_key", {"keyserver": "keys.invalid"}, "needs 'id'"),
        ("apt_repository", {"repo": "nonsense"}, "write it as"),
        ("wait_for", {"path": "/a", "search_regex": "("}, "not a regular expression"),
    ],
)
def test_bad_arguments(kind, arguments, reason):
    with pytest.raises(ValidationError, match=reason):
        module(kind, arguments)


@pytest.mark.parametrize(
    ("kind", "arguments", "warning"),
    [
        ("systemd", {"name": "ssh", "enabled": False}, "may-lock-out"),
        ("systemd", {"name": "ssh", "state": "restarted"}, None),
        ("user", {"name": "nvidia", "password": "$6$a"}, "may-lock-out"),
        ("user", {"name": "other", "password": "$6$a"}, None),
        ("cron", {"name": "a", "job": "a", "user": "root", "cron_file": "a.cron"}, "cron-file-ignored"),
        ("cron", {"name": "a", "job": "a", "user": "root", "cron_file": "a-b"}, None),
        ("mount", {"path": "/a", "src": "/b", "fstype": "none", "state": "present"}, "mount-blocks-boot"),
        ("mount", {"path": "/a", "src": "//b/c", "fstype": "cifs", "state": "present"}, None),
        ("mount", {"path": "none", "src": "/swap", "fstype": "swap", "state": "present"}, None),
    ],
)
def test_warnings(kind, arguments, warning):
    board = EmptyBoard({"show": "LoadState=loaded\nActiveState=active\nUnitFileState=enabled"})
    assert [each.rule for each in change_of(kind, board, **arguments).findings] == [warning] * bool(warning)


def test_apt_removes_the_way_in_only_when_it_is_named():
    state = apt._State(["remove"], Transaction({}, ["openssh-server"], {"openssh-server": "1"}))
    with pytest.raises(JetprovError, match="also remove openssh-server"):
        module("apt", {"name": "openssh-client", "state": "absent"}).diff(state, SITUATION)
    assert module("apt", {"name": "openssh-server", "state": "absent"}).diff(state, SITUATION).steps


@pytest.mark.parametrize(
    ("running", "value", "is_set"),
    [("16", "0x10", False), ("4\t4\t1", "4", False), ("4 4", "4 3", True), ("reno cubic", "reno", True)],
)
def test_a_setting_is_compared_as_the_kernel_takes_it(running, value, is_set):
    change = change_of("sysctl", EmptyBoard({"sysctl": running}), name="a.b", value=value)
    assert ("running" in change.after) == is_set


def test_pip_is_told_to_remove_only_what_is_there():
    board = EmptyBoard({"--format=json": json.dumps([{"name": "here", "version": "1"}])})
    (step,) = change_of("pip", board, name=["gone", "here"], state="absent").steps
    assert step.argv[-3:] == ["uninstall", "--yes", "here"]


def test_a_stale_copy_of_a_key_takes_nothing_from_the_renewed_one():
    stale, renewed = (
        _openpgp.parse_keys(Path(__file__).with_name("keys").joinpath(name).read_bytes(), "it")[0]
        for name in ("three.asc", "three-renewed.asc")
    )
    assert not stale.packets <= renewed.packets
    assert _openpgp.merged(renewed, stale).packets == stale.packets | renewed.packets
    assert _openpgp.merged(stale, stale) == stale


def test_a_key_is_the_same_however_it_is_saved():
    keys = _openpgp.parse_keys(ARMOUR, "it")
    forms = [_openpgp.keyring(keys, armoured=armoured) for armoured in (True, False)]
    forms += [ARMOUR.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + ARMOUR, b"<pre>\n" + ARMOUR + b"</pre>"]
    assert [key.fingerprint for key in keys] == [FINGERPRINT]
    assert all(_openpgp.parse_keys(form, "it") == keys for form in forms)


@given(st.binary(max_size=40), st.integers(0, 300))
def test_a_damaged_key_is_an_error_or_loses_no_byte(noise, place):
    whole = _openpgp.parse_keys(ARMOUR, "it")[0].data
    damaged = whole[: place + 1] + noise
    with suppress(JetprovError):
        assert _openpgp.keyring(_openpgp.parse_keys(damaged, "it"), armoured=False) == damaged


@given(st.text(alphabet='a0: \n"-', max_size=30) | st.text(max_size=30))
def test_other_text_is_an_error_or_no_entry(text):
    assert parse_entry(text) is None
    for parse in (accounts.parse_user, accounts.parse_group, accounts.parse_shadow, parse_choice):
        with suppress(JetprovError):
            parse(text)
