"""`copy`, `template` and `file`, on the board with the oldest Python."""

import pytest

pytestmark = pytest.mark.memory

BOARDS = ["agx-xavier-32.4.3"]
LISTING = "cd /opt/app && find . -mindepth 1 -printf '%P %y %m %u:%g %l\\n' | sort"
AWKWARD = "é 'a\" $(b) `c`;-d"


def converges(work, playbook):
    """Plans, applies and applies again. Returns the first apply."""
    before = work.sh(LISTING)
    planned = work.plan(playbook).expect(0)
    assert work.sh(LISTING) == before
    applied = work.apply(playbook).expect(0)
    assert planned.tasks == applied.tasks
    assert work.apply(playbook).expect(0).host["status"] == "ok"
    return applied


@pytest.mark.lab
def test_files_folders_and_links_get_their_content_owner_and_mode_and_undo_removes_them(work):
    work.write("files/tree/sub/deep.txt", "deep")
    work.write("files/one.txt", "one")
    work.write("templates/conf.j2", "{{ inventory_hostname }} sm_{{ jetson.sm }} {{ version }}\n")
    work.write("group_vars/all.yml", "version: 35.10")
    playbook = work.playbook("""
        - {name: folder, file: {path: /opt/app/a/b, state: directory, owner: nvidia, mode: 0750}}
        - {name: into a folder, copy: {src: one.txt, dest: /opt/app/a/b, group: video, mode: "0640"}}
        - {name: tree, copy: {src: tree, dest: /opt/app}}
        - {name: contents, copy: {src: tree/, dest: /opt/app/flat}}
        - {name: template, template: {src: conf.j2, dest: /opt/app/conf, mode: "0600"}}
        - {name: link, file: {path: /opt/app/link, src: conf, state: link}}
    """)
    converges(work, playbook)
    assert [line.rstrip() for line in work.sh(LISTING).splitlines()] == [
        "a d 750 nvidia:root",
        "a/b d 750 nvidia:root",
        "a/b/one.txt f 640 root:video",
        "conf f 600 root:root",
        "flat d 755 root:root",
        "flat/sub d 755 root:root",
        "flat/sub/deep.txt f 644 root:root",
        "link l 777 root:root conf",
        "tree d 755 root:root",
        "tree/sub d 755 root:root",
        "tree/sub/deep.txt f 644 root:root",
    ]
    assert work.sh("cat /opt/app/link") == "agx-xavier-32.4.3-1 sm_72 35.10"
    work.run("rollback").expect(0)
    assert work.sh(LISTING) == ""


def test_a_replaced_file_keeps_its_attributes_and_shows_its_diff(work):
    work.sh("cd /opt/app; printf 'a\\nb\\n' > conf; chown nvidia:video conf; chmod 2750 conf")
    playbook = work.playbook('- copy: {dest: /opt/app/conf, content: "a\\nc\\n"}')
    assert work.plan(playbook).host["tasks"][0]["diff"] == ""
    (task,) = work.apply(playbook, "--diff").expect(0).host["tasks"]
    assert task["diff"].splitlines()[-2:] == ["-b", "+c"]
    assert (
        task["before"]["sha256"] != task["after"]["sha256"] == work.sh("sha256sum /opt/app/conf").split()[0]
    )
    assert work.sh("stat -c '%a %U:%G' /opt/app/conf") == "2750 nvidia:video"


@pytest.mark.lab
def test_awkward_names_and_bytes_arrive_as_they_are(work):
    (work.folder / "blob").write_bytes(bytes(range(256)) * 4000)
    work.declare(odd=AWKWARD)
    converges(work, work.playbook("- copy: {src: blob, dest: '/opt/app/{{ odd }}'}"))
    assert work.sh("ls --quoting-style=literal /opt/app; cat /opt/app/* | wc -c").splitlines() == [
        AWKWARD,
        "1024000",
    ]


@pytest.mark.lab
def test_a_task_without_become_acts_as_the_login_even_beside_tasks_with_it(work):
    playbook = work.playbook("""
        - {name: own, copy: {dest: $HOME/own, content: x}, become: false}
        - {name: other, file: {path: /tmp/other, state: touch}, become_user: nobody}
        - {name: denied, copy: {dest: /opt/app/denied, content: x}, become: false}
    """)
    result = work.apply(playbook).expect(1)
    assert work.sh("stat -c %U /home/nvidia/own /tmp/other").split() == ["nvidia", "nobody"]
    assert "/opt/app/denied: Permission denied" in result.host["message"]
    assert "become" in result.host["remedy"]


@pytest.mark.lab
def test_a_playbook_that_needs_no_root_needs_no_sudo(work):
    work.declare(ansible_become_password="wrong")
    playbook = work.write("user.yml", "- {hosts: all, tasks: [{copy: {dest: plain, content: x}}]}")
    work.apply(playbook).expect(0)
    assert work.sh("stat -c %U /home/nvidia/plain") == "nvidia"
    work.declare()
    assert "without root" in work.run("rollback").expect(1).host["remedy"]
    work.run("rollback", playbook).expect(0)
    assert work.sh("ls /home/nvidia/plain /var/lib/jetprov", check=False) == ""


def test_recurse_sets_attributes_without_following_links(work):
    work.sh("mkdir -p /opt/app/d/e; touch /opt/app/d/e/f /opt/app/outside; ln -s ../outside /opt/app/d/link")
    converges(
        work, work.playbook("- file: {path: /opt/app/d, state: directory, recurse: true, owner: nvidia}")
    )
    assert work.sh("stat -c %U /opt/app/d /opt/app/d/e/f /opt/app/outside").split() == [
        "nvidia",
        "nvidia",
        "root",
    ]


@pytest.mark.lab
def test_a_socket_gets_its_mode_without_being_opened(work):
    work.sh("python3 -c \"import socket; socket.socket(socket.AF_UNIX).bind('/opt/app/socket')\"")
    work.apply(work.playbook("- file: {path: /opt/app/socket, mode: '0660', group: video}")).expect(0)
    assert work.sh("stat -c '%a %G' /opt/app/socket") == "660 video"


def test_a_removal_on_another_file_system_is_undone_or_refused_if_too_large_to_keep(work):
    work.sh("mkdir /run/small /run/large; echo x > /run/small/file; truncate -s 8T /run/large/file")
    result = work.apply(
        work.playbook("- file: path=/run/small state=absent\n- file: path=/run/large state=absent")
    )
    assert "another file system" in result.expect(1).host["message"]
    work.run("rollback").expect(0)
    assert work.sh("cat /run/small/file; ls /run/large; rm -r /run/small /run/large").split() == ["x", "file"]


def test_undo_keeps_a_folder_that_something_else_has_filled(work):
    work.apply(work.playbook("- file: {path: /opt/app/data, state: directory}")).expect(0)
    work.sh("touch /opt/app/data/precious")
    assert "was kept" in work.run("rollback").expect(0).host["findings"][0]["message"]
    assert work.sh("ls /opt/app/data") == "precious"


def test_a_file_whose_folder_a_later_task_removed_is_no_conflict_for_a_rollback(work):
    tasks = "- copy: {dest: /opt/app/a/b, content: x}\n- file: {path: /opt/app/a, state: absent}"
    work.sh("mkdir /opt/app/a; echo old > /opt/app/a/b")
    work.apply(work.playbook(tasks)).expect(0)
    work.run("rollback").expect(0)
    assert work.sh("cat /opt/app/a/b") == "old"


def test_each_impossible_request_fails_with_its_cause_and_changes_nothing(work):
    work.sh("touch /opt/app/file")
    cases = {
        "copy: {dest: /opt/app/no/such, content: x}": "the folder /opt/app/no does not exist",
        "copy: {dest: /opt/app, content: x}": "is a folder",
        "copy: {dest: /opt/app/x, content: x, owner: ghost}": "no user 'ghost'",
        "copy: {dest: /opt/app/x, src: /opt/app/gone, remote_src: true}": "does not exist on the board",
        "file: {path: /opt/app/file, state: directory}": "is a file",
        "file: {path: /opt/app/gone, mode: '0600'}": "does not exist",
        "file: {path: /opt/app/file, src: /etc, state: link}": "is a file",
    }
    playbook = work.playbook("".join(f"- {case}\n  ignore_errors: true\n" for case in cases))
    tasks = work.apply(playbook).expect(0).host["tasks"]
    for task, cause in zip(tasks, cases.values(), strict=True):
        assert (task["status"], task["ignored"], cause in task["message"]) == ("failed", True, True), task
    assert work.sh("ls -A /opt/app") == "file"


@pytest.mark.parametrize("command", ["plan", "apply"])
def test_no_log_keeps_a_secret_out_of_every_output(work, command):
    playbook = work.playbook("""
        - {copy: {dest: /opt/app/key, content: "{{ item }}"}, loop: [hunter2], no_log: true}
        - {shell: echo hunter2; false, no_log: true, undo: cat /opt/app/key; false}
    """)
    result = work.run(command, playbook, "--diff")
    kept = "".join(path.read_text() for path in work.folder.glob(".jetprov/*.json"))
    assert len(result.host["tasks"]) == 2
    assert "hunter2" not in result.stdout + result.stderr + kept
    assert work.sh("grep -rl hunter2 /var/lib/jetprov", check=False) == ""
