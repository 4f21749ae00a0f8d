"""The agent's journal on a folder of this machine: released records, hard links, and large trees."""

import hashlib
import json
import os

import pytest

from jetprov.agent import backups, journal
from jetprov.agent.serve import perform
from jetprov.remote.steps import Attributes, HardLink, Restore, SetAttributes

RUN = "20261225-120000.000-0000"


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "home", lambda: str(tmp_path))
    (tmp_path / "app").mkdir()
    return tmp_path / "app"


def about(verb, number, **more):
    return perform({"verb": verb, "run": RUN, "entry": number, **more})


def change(number, steps, undo):
    undo = [step.request() | {"intended": None} for step in undo]
    record = {"task": "t", "module": "file", "is_handler": False, "witnesses": [], "undo": undo}
    about("record", number, record=record)
    for step in steps:
        perform(step.request())
    about("applied", number)


def conflicts():
    return [path for entry in about("entries", 0) for path in entry["conflicts"]]


def test_a_record_as_the_first_release_wrote_it_is_checked_and_undone(app):
    folder, uid, gid = app.parent / "journal" / RUN / "0001", os.geteuid(), os.getegid()
    (folder / "saved-1").mkdir(parents=True)
    (folder / "saved-1/kept").write_text("kept")
    (folder / "saved-0").write_text("old")
    for name in ("conf", "fresh", "tool"):
        (app / name).write_text("new")
        (app / name).chmod(0o700)
    new = hashlib.sha256(b"new").hexdigest()
    left = {"gid": gid, "kind": "file", "mode": 448, "sha256": new, "size": 0, "target": None, "uid": uid}
    restore = {"verb": "restore", "with_contents": False}
    record = {"format": 1, "task": "old", "module": "copy", "state": "applied", "is_handler": False}
    record |= {"makes_stale": False, "mends_stale": False, "cursor": {"repeat": 0, "undo": 0}}
    record |= {"repeat": [], "witnesses": [], "writes": [{"path": f"{app}/conf", "user": None}]}
    record["left_as"] = {f"{app}/{name}": left for name in ("conf", "fresh", "tool")} | {f"{app}/old": None}
    record["undo"] = [
        restore | {"path": f"{app}/conf", "from": f"{folder}/saved-0", "intended": new},
        restore | {"path": f"{app}/old", "from": f"{folder}/saved-1", "intended": None},
        restore | {"path": f"{app}/fresh", "from": None, "intended": new},
        {"verb": "attributes", "path": f"{app}/tool", "mode": 420, "uid": uid, "gid": gid, "user": None},
    ]
    (folder / "record.json").write_text(json.dumps(record))
    assert conflicts() == []
    about("sweep", 1)
    about("replay", 1, part="undo", start=None)
    assert sorted(os.listdir(app)) == ["conf", "old", "tool"]
    assert ((app / "conf").read_text(), (app / "old/kept").read_text()) == ("old", "kept")
    assert (app / "tool").stat().st_mode & 0o777 == 0o644


def test_a_mode_that_the_run_set_under_another_name_is_no_conflict_but_a_strangers_is(app):
    one, two = str(app / "one"), str(app / "two")
    (app / "one").touch(0o600)
    change(1, [HardLink(two, one)], [Restore(two)])
    change(2, [SetAttributes(one, Attributes(0o640))], [SetAttributes(one, Attributes(0o600))])
    assert conflicts() == []
    os.chmod(one, 0o666)
    assert conflicts() == [two, one]


def test_the_undo_of_a_tree_neither_lists_its_folder_nor_writes_its_record_for_each_file(app, monkeypatch):
    undo = []
    for number in range(20):
        (app / f"old{number}").touch()
        undo += [Restore(f"{app}/new{number}"), SetAttributes(f"{app}/old{number}", Attributes(0o600))]
    change(1, [], undo)
    listed, written = [], []
    monkeypatch.setattr(backups, "delete_leftovers", listed.append)
    monkeypatch.setattr(journal, "_update", lambda _, record: written.append(record["state"]))
    about("replay", 1, part="undo", start=None)
    assert (len(listed), written) == (1, ["undoing", "undone"])
