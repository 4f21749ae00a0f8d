import gzip
import json
import os
import random
import subprocess

import pytest

from tests.driving import JETPROV, finish
from tests.modules.docker.boards import (
    APP,
    ORIN,
    PASSWORD,
    everything,
    from_the_controller,
    layered,
    load,
    private_registry,
    publish,
    version_in,
)

BOARDS = [ORIN]
MB = 1_000_000
SEND = "- {name: send, docker_image: {name: 'app:1', source: archive, src: app.tar}}"


def noise(megabytes, seed):
    return b"".join(random.Random(f"{seed} {n}").randbytes(MB) for n in range(megabytes))


def image_id(work, name="app:1"):
    return work.sh(f"docker images -q --no-trunc {name}")


def sent_by(work, action):
    board = work.lab.board(work.lab.hosts[0])
    before = board.bytes_received()
    action()
    return board.bytes_received() - before


def test_only_the_changed_layer_is_sent_even_from_the_middle(work):
    bottom, top = noise(3, "bottom"), noise(3, "top")
    load(work, layered(bottom, b"old", top))
    old = image_id(work)
    (work.folder / "app.tar").write_bytes(gzip.compress(layered(bottom, noise(1, "new"), top), 1))
    play = work.playbook(SEND)
    assert MB < sent_by(work, lambda: work.apply(play).expect(0)) < 1.5 * MB
    export = "docker export $(docker create app:1) | tar -tv | awk '/layer-/ {print $3}'"
    assert work.sh(export).split() == [str(size * MB) for size in (3, 1, 3)]
    assert work.sh("ls -A /root/.cache/jetprov") == ""
    assert work.plan(play).tasks == {"send": "ok"}
    work.run("rollback").expect(0)
    assert image_id(work) == old


def test_an_image_for_another_processor_or_too_large_is_refused_before_it_is_sent(work):
    play, before = work.playbook(SEND), everything(work)

    def refused(complaint):
        assert complaint in work.apply(play).expect(1).host["message"]

    (work.folder / "app.tar").write_bytes(layered(noise(2, "a"), processor="riscv64"))
    assert sent_by(work, lambda: refused("app:1 is built for riscv64")) < MB
    (work.folder / "app.tar").write_bytes(layered(noise(2, "a")))
    work.sh("mkdir -p /root/.cache; mount -t tmpfs -o size=1m small /root/.cache")
    try:
        assert sent_by(work, lambda: refused("MiB are free")) < MB
    finally:
        work.sh("umount /root/.cache")
    assert everything(work) == before


@pytest.mark.long
def test_the_controller_sends_from_its_registry_with_its_own_login(work):
    publish(work, f"{APP}:1", "one")
    with private_registry(work), from_the_controller(work, 5001) as registry:
        task = f"""
            - name: send
              docker_image:
                name: {registry}/app:1
                source: controller
                registry_username: ci
                registry_password: PASSWORD
                repository: app
            - docker_container: {{name: app, image: app}}
        """
        wrong = work.apply(work.playbook(task.replace("PASSWORD", "not-the-password"))).expect(1)
        assert "refused the login" in wrong.host["message"]
        right = work.apply(work.playbook(task.replace("PASSWORD", PASSWORD))).expect(0)
    assert version_in(work, "app") == "one"
    assert "not-the-password" not in wrong.stdout
    assert PASSWORD not in right.stdout


@pytest.mark.long
def test_an_archive_on_the_board_is_loaded_and_a_removal_can_be_undone_until_the_next_apply(work):
    load(work, layered(b"content"))
    wanted = image_id(work)
    work.sh("docker save app:1 | gzip > /opt/app/app.tgz; docker rmi app:1")
    play = work.playbook("- docker_image: {name: app, tag: 1, source: load, load_path: /opt/app/app.tgz}")
    work.apply(play).expect(0)
    assert image_id(work) == wanted
    removal = work.playbook("- {name: remove, docker_image: {name: 'app:1', state: absent}}")
    work.apply(removal).expect(0)
    assert image_id(work) == ""
    work.run("rollback").expect(0)
    assert image_id(work) == wanted
    assert [work.apply(removal).expect(0).tasks["remove"] for _ in range(2)] == ["changed", "ok"]
    assert wanted not in image_id(work, "-a")


@pytest.mark.long
def test_a_cut_transfer_goes_on_where_it_stopped(work):
    (work.folder / "app.tar").write_bytes(layered(noise(1, "whole"), noise(12, "cut")))
    play, host = work.playbook(SEND), work.lab.hosts[0]
    running = work.start(play, "--bwlimit", "4000")
    work.wait_for("find /var/lib/jetprov/incoming-1 -size +6M | grep -q .")
    work.lab.fault(host, "cut-link")
    assert finish(running).code
    work.lab.fault(host, "clear")
    work.wait_for("! pgrep -f 'python3 -[A-Za-z]* -c'")
    assert sent_by(work, lambda: work.apply(play).expect(0)) < 7 * MB
    assert image_id(work)


@pytest.mark.long
def test_5_mb_of_a_500_mb_image_cost_less_than_8_in_constant_memory(work):
    base = noise(1, "base") * 495
    load(work, layered(base, noise(5, "old")))
    (work.folder / "app.tar").write_bytes(layered(base, noise(5, "new")))
    del base
    # From a fresh process, since a fork would count this one's memory.
    peak = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    command = ["python3", "-c", peak, JETPROV, "apply", work.inventory, work.playbook(SEND), "--json"]
    runs = []
    sent = sent_by(work, lambda: runs.append(subprocess.run(command, capture_output=True, check=True)))
    os.remove(work.folder / "app.tar")
    assert json.loads(runs[0].stdout)["hosts"][work.lab.hosts[0]]["status"] == "changed"
    kibibytes = int(runs[0].stderr.split()[-1])
    print(f"sent {sent} bytes; the controller's peak memory was {kibibytes} KiB")
    assert 5 * MB < sent < 8 * MB
    assert kibibytes < 200_000
