"""The built-in checks against a real systemd: each harm, and each thing that only looks like one."""

import time

import pytest

from jetprov.checks import boot, services
from jetprov.remote.reader import Reader
from jetprov.transport.target import Privilege
from tests.checks.boards import FOREVER, REMOVE_ALL, START_ALL, connected, program, unit

BOARDS = ["agx-xavier-32.7.4"]
CONF = "/boot/extlinux/extlinux.conf"
VERIFIER = "nv_update_verifier.service"
ALWAYS = ("Restart=always", "RestartSec=500ms")


@pytest.fixture(scope="module")
def board(shared_lab):
    with connected(shared_lab) as connection:
        yield connection


@pytest.fixture
def units(work):
    yield work
    work.sh(REMOVE_ALL, check=False)


def state(check, board):
    """As a later run gets it from the board's record."""
    return check.State.model_validate_json(check.ask(board.reader())().model_dump_json())


def judged(board, before, stopped=()):
    return services.judge(board.reader(), before, stopped=stopped, sleep=time.sleep)


def test_an_unchanged_board_costs_one_round_trip_for_each_step_and_no_wait(board, work):
    batches = []
    reader = Reader(lambda reads: batches.append(reads) or board.exchange(reads), None)
    asked = services.ask(reader), boot.ask(reader)
    assert not batches
    running, bootable = (one() for one in asked)
    assert (len(batches), running.problems, bootable.problems) == (1, [], [])
    assert "ssh.service" in running.running
    assert services.judge(reader, running, stopped=(), sleep=pytest.fail).status == "passed"
    assert boot.judge(reader, bootable).status == "passed"
    assert len(batches) == 3


def test_each_way_of_dying_is_named(board, units):
    units.sh(unit("abort", FOREVER, *ALWAYS) + unit("exit") + unit("quits") + unit("killed") + START_ALL)
    before = state(services, board)
    units.sh(
        program("abort", "kill -ABRT $$")
        + program("exit", "exit 3")
        + program("quits", "exit 0")
        + unit("new", FOREVER, "ExecStartPre=/bin/false")
        + "systemctl kill -s SEGV t-killed; systemctl restart t-abort t-exit t-quits t-new || true"
    )
    units.wait_for("! systemctl is-active t-exit t-quits t-killed")
    verdict = judged(board, before)
    assert verdict.status == "failed"
    for said in ("exit.service has failed (exit code 3)", "killed.service has failed (signal 11)"):
        assert said in verdict.message
    assert "t-new.service has failed" in verdict.message
    assert "t-quits.service has ended by itself" in verdict.message
    units.sh("systemctl reset-failed t-exit t-killed t-new")
    verdict = judged(board, before, stopped=["t-exit.service", "t-quits.service", "t-killed.service"])
    assert "t-abort.service is restarting in a loop" in verdict.message


def test_a_crash_some_seconds_after_a_restart_is_seen(board, units):
    units.sh(unit("late", FOREVER, *ALWAYS) + START_ALL)
    before = state(services, board)
    units.sh(program("late", "sleep 2; exit 1") + "systemctl restart t-late")
    verdict = judged(board, before)
    assert (verdict.status, verdict.remedy) == ("failed", "See 'journalctl -u t-late.service' on the board.")


def test_what_only_looks_like_harm_passes(board, units, shared_lab):
    untidy = "trap 'exit 143' TERM; sleep infinity & wait"
    tidy = "trap 'exit 0' TERM; sleep infinity & wait"
    units.sh(
        unit("restarted")
        + unit("removed")
        + unit("untidy", untidy)
        + unit("tidy", tidy)
        + unit("script", "while [ ! -e /opt/app/done ]; do sleep 0.1; done")
        + unit("broken", "exit 1")
        + unit("looping", "sleep 0.3; exit 1", *ALWAYS)
        + START_ALL
    )
    units.wait_for("[ $(systemctl show --value -p NRestarts t-looping) -gt 0 ]")
    before = state(services, board)
    assert "t-broken.service has failed (exit code 1)" in before.problems
    units.sh(
        unit("once", "exit 1", "Type=oneshot")
        + unit("timed", "exit 1")
        + unit("repeated", "exit 0", "Restart=always", "RestartSec=1h")
        + unit("camera@").replace("/opt/app/camera@", "/opt/app/restarted")
        + """
        cd /etc/systemd/system
        printf '[Timer]\\nOnActiveSec=1ms\\nAccuracySec=1ms\\n' > t-timed.timer
        touch /opt/app/done
        systemctl stop t-untidy t-tidy t-removed; rm t-removed.service; systemctl daemon-reload
        systemctl start t-once t-timed.timer t-repeated t-camera@0 || true
        systemctl restart t-restarted t-broken
        systemd-run --unit t-transient /bin/false || true
        """
    )
    units.wait_for("systemctl is-failed t-timed && systemctl is-failed t-untidy")
    verdict = judged(board, before)
    assert verdict.status == "passed", verdict
    with connected(shared_lab, Privilege.USER) as login:
        assert judged(login, before).status == "passed"
        assert boot.judge(login.reader(), state(boot, login)).status == "passed"


@pytest.mark.long
def test_a_reboot_passes_unless_a_service_does_not_come_back(start_lab):
    lab = start_lab("agx-orin-35.4.1")
    [host] = lab.hosts
    second_try = f"[ -e /run/tried ] || {{ touch /run/tried; exit 1; }}; {FOREVER}"
    lab.sh(
        host,
        "mkdir /opt/app; touch /run/tried\n" + unit("app") + unit("slow", second_try, *ALWAYS) + START_ALL,
    )
    with connected(lab) as board:
        running, bootable = state(services, board), state(boot, board)
    lab.reboot(host)
    with connected(lab) as board:
        assert judged(board, running).status == boot.judge(board.reader(), bootable).status == "passed"
    lab.sh(host, "sed -i '1a ConditionPathExists=/absent' /etc/systemd/system/t-app.service")
    lab.reboot(host)
    with connected(lab) as board:
        assert judged(board, running).message == "t-app.service has not started since the board booted"


SECOND = f"printf 'LABEL own\\n LINUX /boot/Image # mine\\r\\n' >> {CONF}; "
OWN_DEFAULT = f"{SECOND} sed -i 's/^DEFAULT.*/DEFAULT own/' {CONF}"
STOCK_DEFAULT = f"sed -i 's/^DEFAULT.*/DEFAULT primary/' {CONF}"
ABSENT_DISK = "echo 'UUID=\"0000-1111\" /data ext4 defaults 0 2' >> /etc/fstab"
OWN_VERIFIER = """
printf '[Service]\\nExecStart=/opt/app/ok\\n' > /etc/systemd/system/t-own.service
echo 'nvbootctrl mark-boot-successful' > /opt/app/ok
ln -s ../t-own.service /etc/systemd/system/multi-user.target.wants/
"""
DISABLE = f"rm /etc/systemd/system/*.wants/{VERIFIER}"


@pytest.fixture
def boot_files(work):
    work.sh(f"""
        cd /etc/systemd/system
        [ -e {VERIFIER} ] || printf '[Service]\\nExecStart=/bin/true\\n' > {VERIFIER}
        ln -sf ../{VERIFIER} multi-user.target.wants/
        touch /etc/fstab
        tar -C / -cf /run/boot.tar boot etc/fstab etc/systemd/system
    """)
    yield work
    work.sh("rm -f /etc/systemd/system/t-* /etc/systemd/system/*/t-*; tar -C / -xf /run/boot.tar")


@pytest.mark.parametrize(
    ("already", "change", "said"),
    [
        ("", f"sed -i 's|LINUX /boot/Image$|LINUX /boot/new|' {CONF}", "/boot/new as LINUX"),
        ("", ": > /boot/initrd", "/boot/initrd as INITRD"),
        ("", f"printf ' FDT /boot/own.dtb' >> {CONF}", "/boot/own.dtb as FDT"),
        ("", f"echo ' OVERLAYS /boot/Image,/boot/b.dtbo' >> {CONF}", "/boot/b.dtbo as OVERLAYS"),
        ("", f"sed -i 's/^DEFAULT.*/DEFAULT typo/' {CONF}", "names 'typo', but there is no such entry"),
        ("", f": > {CONF}", "selects no kernel"),
        ("", f"rm {CONF}", "extlinux.conf is gone"),
        ("", ABSENT_DISK, "on /data"),
        ("", "printf '/dev/sdz1 /data ext4' >> /etc/fstab", "/dev/sdz1 on /data"),
        ("", DISABLE, f"{VERIFIER} is not enabled"),
        ("", f"ln -sf /dev/null /etc/systemd/system/{VERIFIER}", f"{VERIFIER} is not enabled"),
        ("", f"{DISABLE} /etc/systemd/system/{VERIFIER}", "that a boot has succeeded"),
        (
            OWN_DEFAULT,
            f"cp {CONF} {CONF}.nv-update-extlinux-backup; {STOCK_DEFAULT}",
            "from 'own' to 'primary'",
        ),
        (OWN_DEFAULT, STOCK_DEFAULT, None),
        ("", OWN_DEFAULT, None),
        ("", f"printf 'LABEL spare\\n LINUX /boot/absent\\n' >> {CONF}", None),
        ("", ABSENT_DISK.replace("defaults", "defaults,nofail"), None),
        (ABSENT_DISK, "echo 'nas:/x /mnt nfs defaults' >> /etc/fstab", None),
        ("", OWN_VERIFIER + DISABLE, None),
    ],
)
def test_boot(board, boot_files, already, change, said):
    if already:
        boot_files.sh(already)
    before = state(boot, board)
    assert bool(before.problems) == (already == ABSENT_DISK)
    boot_files.sh(change)
    verdict = boot.judge(board.reader(), before)
    assert verdict.status == ("failed" if said else "passed"), verdict
    assert (said or "boots next") in verdict.message
