"""The guarantees of docs/security.md through the real command, on the board with the oldest Python."""

import re
import stat
import tarfile
from pathlib import Path

import jetprov
from tests.security.test_archives import file, tar

BOARDS = ["agx-xavier-32.4.3"]


def test_links_archives_and_a_boards_words_lead_nowhere(work):
    tar(work.folder / "plant.tar", ("out", tarfile.SYMTYPE, "/opt/app/system"))
    tar(work.folder / "use.tar", file("out/secret"))
    work.sh("""
        cd /opt/app; mkdir system dest; mkdir -m 1777 shared; echo secret > system/secret; echo ../.. > name
        runuser -u nvidia -- ln -sft /home/nvidia /opt/app/{system,system/secret,shared}
    """)
    refused = {
        "copy: {dest: /home/nvidia/system/secret, content: x}": "does not own",
        "lineinfile: {path: /home/nvidia/secret, line: x}": "does not own",
        "file: {path: /home/nvidia/secret, owner: nvidia}": "does not own",
        "file: {path: /home/nvidia/system, owner: nvidia, recurse: true}": "does not own",
        "authorized_key: {user: nvidia, key: ssh-rsa AAAA, path: ~nvidia/secret, follow: true}": "not own",
        "unarchive: {src: use.tar, dest: /home/nvidia/system}": "does not own",
        "unarchive: {src: use.tar, dest: /opt/app/dest}": "which is outside /opt/app/dest",
        "fetch: {src: '{{ said.stdout }}/opt/app/name', dest: a/b}": "would be saved outside",
        "fetch: {src: /opt/app/name, dest: 'a/{{ said.stdout }}/x', flat: true}": "leads out of its folder",
    }
    allowed = [
        "{command: cat /opt/app/name, register: said, changed_when: false}",
        "unarchive: {src: plant.tar, dest: /opt/app/dest}",
        "copy: {dest: /var/run/through-roots-link, content: x}",
        "{copy: {dest: /home/nvidia/shared/own, content: x}, become: false}",
        # The remedy that the manual gives.
        "file: {path: /home/nvidia/shared, owner: root, follow: false}",
        "copy: {dest: /home/nvidia/shared/roots, content: x}",
    ]
    tasks = [*allowed, *(f"{case}\n  ignore_errors: true" for case in refused)]
    report = work.apply(work.playbook("".join(f"- {task}\n" for task in tasks))).expect(0)
    for task, cause in zip(report.host["tasks"][len(allowed) :], refused.values(), strict=True):
        assert (task["status"], cause in task["message"]) == ("failed", True), task
    assert work.sh("cd /opt/app/system; stat -c %U . *; cat *").split() == ["root", "root", "secret"]
    assert not (work.folder / "a").exists()

    # Only the owner can enter the journal and the state folder, or read what they hold.
    modes = work.sh("find /var/lib/jetprov/journal -name 'saved-*' -prune -o -printf '%y%m%u\\n' | sort -u")
    assert modes.split() == ["d700root", "f600root"]
    state = [work.folder / ".jetprov", *work.folder.glob(".jetprov/*")]
    assert {path.name for path in state} >= {"applies.json", "history.sqlite"}
    assert [path for path in state if stat.S_IMODE(path.stat().st_mode) & 0o077] == []

    work.run("rollback").expect(0)
    assert (
        work.sh("find /opt/app/dest /opt/app/shared /run/through-roots-link -mindepth 1", check=False) == ""
    )


def test_no_program_names_a_path_in_a_folder_that_all_can_write_to():
    """Temporary names come from mktemp, tempfile or a random token."""
    shared = re.compile(
        r"(?<![\w/.])(/tmp|/var/tmp|/dev/shm|/run/lock|\$\{?TMPDIR\S*)/(?!\S*(XXXXXX|token_hex))\S"
    )
    package = Path(jetprov.__file__).parent
    sources = [path for path in package.rglob("*") if path.suffix in (".py", ".sh")]
    product = [path for path in sources if not path.is_relative_to(package / "lab")]
    assert shared.search("echo x >/tmp/jetprov.$$")
    assert [path for path in product if shared.search(path.read_text())] == []
