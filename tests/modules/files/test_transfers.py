"""Edits, downloads, archives and fetches, on the board with the oldest Python.

tests/ansible compares these modules with Ansible's. This is about what Ansible does not do.
"""

import hashlib
import http.server
import json
import shutil
import threading
from functools import partial

import pytest

from jetprov.agent import file_info
from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.facts.onboard import web
from jetprov.modules.files._directory_sync import syncing_each_folder_once
from jetprov.modules.files.synchronize import surplus
from jetprov.modules.net.get_url import listed_checksum
from jetprov.modules.net.git import Version, version_in
from jetprov.parsing.vault import encrypt
from jetprov.remote.content import Content
from jetprov.remote.steps import Write
from tests.modules.board_state import STATE, serving

BOARDS = ["agx-xavier-32.4.3"]
HELLO = hashlib.sha256(b"hello\n").hexdigest()


class Handler(http.server.BaseHTTPRequestHandler):
    def __init__(self, heard, *arguments):
        self.heard = heard
        super().__init__(*arguments)

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.heard.append((self.command, self.path, self.headers.get("Authorization"), body))
        headers = {
            "/away": {"Location": f"http://localhost:{self.server.server_port}/file"},
            "/cut": {"Content-Length": "100"},
            "/named": {"Content-Disposition": 'attachment; filename="../../etc/passwd"'},
        }.get(self.path, {})
        self.send_response(307 if "Location" in headers else 200)
        for name, value in ({"Content-Length": "5"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"hello")

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    """Its address, and the requests that it has heard."""
    heard = []
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, heard)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"127.0.0.1:{running.server_port}", heard
        running.shutdown()


def test_a_login_does_not_follow_a_redirect_to_another_server(server):
    address, heard = server
    wish = {"url": f"http://me:secret@{address}/away", "method": "POST", "body": "data", "use_proxy": False}
    assert web.ask(wish, None, None)["status"] == 200
    assert heard == [("POST", "/away", "Basic bWU6c2VjcmV0", b"data"), ("POST", "/file", None, b"data")]


def test_a_download_that_is_cut_short_fails_and_a_server_chooses_no_folder(server, tmp_path):
    address, _ = server
    cut = web.ask({"url": f"http://{address}/cut", "use_proxy": False}, str(tmp_path / "cut"), None)
    assert (cut["status"], "ended before" in cut["reason"]) == (-1, True)
    assert web.ask({"url": f"http://{address}/named", "use_proxy": False}, None, None)["name"] == "passwd"
    assert "token" not in json.dumps(web.ask({"url": f"http://{address}/a b?token"}, None, None))


def test_a_checksum_is_found_in_a_list():
    assert listed_checksum("aa  other\r\nbb *./my file\r\n", "my file") == "bb"
    assert listed_checksum("cc\n", "any") == "cc"
    with pytest.raises(JetprovError, match="none for 'file'"):
        listed_checksum("<html>", "file")


def test_a_version_is_a_branch_before_a_tag_before_a_commit():
    one, two = "1" * 40, "2" * 40
    listing = f"ref: refs/heads/main\tHEAD\n{one}\tHEAD\n{one}\trefs/tags/v1\n{two}\trefs/tags/v1^{{}}\n"
    assert version_in(listing, "HEAD") == Version(one, "refs/heads/main")
    assert version_in(listing, "v1") == Version(two, "refs/tags/v1")
    assert version_in(f"{listing}{one}\trefs/heads/v1\n", "v1").branch == "v1"
    assert version_in("", "ABCDEF1") == Version("abcdef1")
    with pytest.raises(JetprovError, match="no branch or tag 'mian'"):
        version_in(listing, "mian")
    with pytest.raises(UnreadableOutput):
        version_in("Welcome!", "HEAD")


def test_delete_spares_what_is_excluded_and_the_folders_above_it():
    present = ["a", "a/old", "b", "b/c", "b/c/x.pyc", "b/d", "e", "e/f"]
    assert surplus(present, ["", "a"], ["*.pyc"]) == ["a/old", "b/d", "e"]


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_the_checksum_of_a_log_that_grows_meanwhile_fits_its_size(tmp_path, monkeypatch, algorithm):
    log = tmp_path / "log"
    log.write_text("one")
    monkeypatch.setattr(file_info, "_owners", lambda *_: log.write_text("one two") and {})
    found = file_info.status({"path": str(log), "follow": True, "algorithm": algorithm})
    assert (found["size"], found["checksum"]) == (3, hashlib.new(algorithm, b"one").hexdigest())


def test_the_last_file_of_each_folder_syncs_it():
    steps = syncing_each_folder_once([Write(path, Content.of("")) for path in ("/a/1", "/a/b/1", "/a/2")])
    assert [step.more_follow for step in steps] == [True, False, False]


def test_awkward_files_and_checkouts_converge_and_come_back(work):
    sealed = encrypt(b"#!/bin/sh\necho opened >/opt/app/ran\n", b"vault password").decode()
    work.write("tree/sealed", sealed)
    (work.folder / "current").symlink_to("tree")
    work.sh("""
        set -e; cd /opt/app; chown nvidia .; mkdir empty; touch own listed; chown nvidia:root own
        python3 -c 'import os; os.setxattr("listed", "user.note", b"kept")'
        git config --global user.name tests; git config --global user.email t@example.invalid
        git config --global protocol.file.allow always
        for name in inner outer; do
            git init -qb main $name; echo $name | tee $name/{file,other}; git -C $name add .
            [ $name = inner ] || git -C outer submodule -q add /opt/app/inner inner
            git -C $name commit -qm one
        done
        git clone -q --recursive file:///opt/app/outer dirty; echo mine >dirty/inner/file
    """)
    playbook = work.playbook("""
        - {lineinfile: {path: /opt/app/own, line: x, backup: true}, become: false}
        - lineinfile: {path: /opt/app/listed, line: x}
        - file: {path: /opt/app/empty, src: /opt, state: link, force: true}
        - synchronize: {src: current, dest: /opt/app/}
        - git: {repo: /opt/app/outer, dest: /opt/app/dirty, force: true}
        - git: {repo: /opt/app/inner, dest: /opt/app/clone}
        - {script: tree/sealed, undo: rm /opt/app/ran}
    """)
    work.apply(playbook, "--vault-password-file", work.write("password", "vault password")).expect(0)
    assert work.sh("""
        cd /opt/app; cat own ran dirty/inner/file; readlink empty
        python3 -c 'import os; print(os.getxattr("listed", "user.note").decode())'
    """).split() == ["x", "opened", "inner", "/opt", "kept"]
    assert work.sh("cat /opt/app/current/sealed") == sealed.strip()

    work.sh("cd /opt/app/clone; git commit -q --allow-empty -m mine; echo edited >file")
    assert "clone/.git/refs/heads/main" in work.run("rollback").expect(1).host["message"]
    work.run("rollback", "--force").expect(0)
    left = work.sh("cd /opt/app; ls -A clone; cat own clone/file dirty/inner/file; stat -c %G:%F empty")
    assert left.split() == ["file", "edited", "mine", "root:directory"]


def test_plan_and_drift_write_nothing_and_a_second_apply_changes_nothing(work):
    work.write("tree/sub/deep", "deep")
    work.write("files/script.sh", "echo ran > $1")
    archive = shutil.make_archive(work.folder / "files/app", "gztar", work.folder / "tree")
    work.sh("mkdir /opt/app/{local,url}; printf 'caf\\351\\r\\n' > /opt/app/conf; echo x > /opt/app/log")
    with serving(work, "echo hello > file; tar -czf app.tgz file") as (site, requests):
        playbook = work.playbook(f"""
            - name: line
              lineinfile: {{path: /opt/app/conf, line: é, backup: true, validate: "test -s %s"}}
            - {{name: download, get_url: {{url: "{site}/file", dest: /opt/app/, checksum: "sha256:{HELLO}"}}}}
            - {{name: local, unarchive: {{src: {archive}, dest: /opt/app/local}}}}
            - name: url
              unarchive: src={site}/app.tgz dest=/opt/app/url remote_src=yes creates=/opt/app/url/file
            - {{name: synchronize, synchronize: {{src: tree, dest: {work.folder}/}}, delegate_to: localhost}}
            - {{name: script, script: script.sh /opt/app/ran creates=/opt/app/ran}}
            - {{name: post, uri: {{url: "{site}/", method: POST, status_code: 501}}}}
            - {{name: fetch, fetch: src=/opt/app/log dest=fetched, check_mode: false, changed_when: false}}
        """)
        before = work.sh(STATE)
        planned = work.plan(playbook, "--diff").expect(0)
        work.run("drift", playbook).expect(3)
        assert (work.sh(STATE), (work.folder / "fetched").exists()) == (before, False)
        assert not [line for line in requests() if "POST" in line or "app.tgz" in line]
        assert [name for name, status in planned.tasks.items() if status != "changed"] == ["post", "fetch"]

        work.apply(playbook).expect(0)
        assert work.sh("cd /opt/app; od -An -tx1 conf; cat file local/sub/deep url/file ran").split() == [
            *("63", "61", "66", "e9", "0d", "0a", "c3", "a9", "0d", "0a"),
            *("hello", "deephello", "ran"),
        ]
        assert (work.folder / "fetched" / work.lab.hosts[0] / "opt/app/log").read_text() == "x\n"
        assert work.sh(f"cat {work.folder}/tree/sub/deep") == "deep"
        assert work.sh("find /opt/app /var/tmp /tmp -name '*jetprov-*'") == ""
        asked = len(requests())
        assert work.apply(playbook).expect(0).host["status"] == "ok"
        assert ["POST" in line for line in requests()[asked:]] == [True]
