"""Large files, on a board whose link gets cut."""

import hashlib
import os

from tests.driving import eventually, finish

BOARDS = ["nano-32.7.4"]
SIZE = 12 << 20


def test_a_cut_transfer_goes_on_where_it_stopped_and_is_not_sent_again(work):
    (host,) = work.lab.hosts
    board = work.lab.board(host)
    (work.folder / "big").write_bytes(os.urandom(SIZE))
    work.sh("chown nvidia /opt/app")
    playbook = work.playbook("- {copy: {src: big, dest: /opt/app/big}, become_user: nvidia}")
    start = board.bytes_received()
    running = work.start(playbook, "--bwlimit", "6M")
    eventually(lambda: board.bytes_received(beyond=start + SIZE // 2) >= start + SIZE // 2, running)
    work.lab.fault(host, "cut-link")
    finish(running).expect(4)
    work.lab.fault(host, "clear")

    assert work.apply(playbook).expect(0).host["status"] == "changed"
    assert SIZE < board.bytes_received() - start < 1.2 * SIZE
    assert work.sh("ls -A /opt/app /var/lib/jetprov; stat -c '%U %h' /opt/app/big").split() == [
        *("/opt/app:", "big", "/var/lib/jetprov:", "journal", "records", "nvidia", "1")
    ]
    start = board.bytes_received()
    assert work.apply(playbook).expect(0).host["status"] == "ok"
    assert board.bytes_received() - start < 50_000


def test_a_kept_part_that_is_damaged_is_not_built_on(work):
    (work.folder / "big").write_bytes(content := os.urandom(SIZE))
    part = f"/var/lib/jetprov/incoming-1/{hashlib.sha256(content).hexdigest()}"
    work.sh(f"install -D /dev/null {part}; truncate -s 5M {part}")
    work.apply(work.playbook("- copy: {src: big, dest: /opt/app/big}")).expect(0)
    assert work.sh("sha256sum < /opt/app/big").split()[0] in part


def test_only_what_differs_is_sent_also_for_a_file_that_is_validated_first(work):
    board, content = work.lab.board(work.lab.hosts[0]), os.urandom(SIZE)
    playbook = work.playbook("- copy: {src: big, dest: /opt/app/big, validate: test -s %s}")
    for version in (content, content[:1000] + b"more" + content[1000:]):
        (work.folder / "big").write_bytes(version)
        start = board.bytes_received()
        work.apply(playbook).expect(0)
    assert board.bytes_received() - start < SIZE / 20
    assert work.sh("sha256sum < /opt/app/big").split()[0] == hashlib.sha256(version).hexdigest()
