import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import paramiko
import pytest
import testinfra
import yaml

from jetprov.errors import InputError
from jetprov.lab import cache, cgroups, requirements
from jetprov.lab.board import Board
from jetprov.lab.errors import LabError, LabUnavailable
from jetprov.lab.fleet import Lab
from jetprov.lab.host import HOME_VARIABLE, lab_home

NX = "xavier-nx-35.4.1"
FIRST, SECOND = f"{NX}-1", f"{NX}-2"


@pytest.fixture(scope="module")
def lab(start_module_lab, tmp_path_factory):
    return start_module_lab(f"{NX}:2", directory=tmp_path_factory.mktemp("a lab, spaced"))


def ssh(lab, *arguments, **options):
    command = ["ssh", "-F", lab.ssh_config, "-o", "BatchMode=yes", *arguments]
    return subprocess.run(command, capture_output=True, text=True, **options)


def cli(*arguments, **options):
    command = [sys.executable, "-c", "from jetprov.cli.commands.lab import app; app()", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def processes(lab):
    return [pid for folder, _, _ in os.walk(lab.cgroup) for pid in cgroups.members(Path(folder))]


def is_alive(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def disks(lab):
    return list((lab_home() / "running").glob(lab.cgroup.name.removeprefix("jetprov-lab-")))


def test_the_inventory_has_connection_variables_only(lab):
    everyone = yaml.safe_load(lab.inventory.read_text())["all"]
    assert everyone["hosts"] == {
        host: {"ansible_host": "127.0.0.1", "ansible_port": lab.board(host).port} for host in (FIRST, SECOND)
    }
    assert shlex.split(everyone["vars"].pop("ansible_ssh_common_args")) == ["-F", str(lab.ssh_config)]
    assert everyone["vars"] == {
        "ansible_user": "nvidia",
        "ansible_ssh_private_key_file": str(lab.directory / "id_ed25519"),
        "ansible_become_password": lab.password,
    }


def test_ssh_reaches_a_board_by_alias_by_address_and_through_another(lab):
    assert ssh(lab, SECOND, "hostname").stdout == f"{SECOND}\n"
    assert ssh(lab, "-p", str(lab.board(SECOND).port), "127.0.0.1", "hostname").stdout == f"{SECOND}\n"
    jump = shlex.join(["ssh", "-F", str(lab.ssh_config), "-W", "%h:%p", FIRST])
    assert ssh(lab, "-o", f"ProxyCommand={jump}", SECOND, "hostname").stdout == f"{SECOND}\n"


def test_a_board_is_refused_under_another_boards_host_key(lab):
    refused = ssh(lab, "-o", f"HostKeyAlias=[127.0.0.1]:{lab.board(FIRST).port}", SECOND, "true")
    assert "Host key verification failed" in refused.stderr


def test_the_password_logs_in_and_sudo_needs_it(lab):
    assert "a password is required" in ssh(lab, FIRST, "sudo -n true").stderr
    with paramiko.SSHClient() as client:
        client.load_host_keys(str(lab.directory / "known_hosts"))
        port = lab.board(FIRST).port
        client.connect("127.0.0.1", port, "nvidia", lab.password, look_for_keys=False, allow_agent=False)
        stdin, stdout, _ = client.exec_command("sudo -S id -u")
        stdin.write(f"{lab.password}\n")
        assert stdout.read() == b"0\n"


# testinfra's paramiko backend does not read UserKnownHostsFile.
@pytest.mark.filterwarnings("ignore:Unknown ssh-ed25519 host key")
def test_testinfra_reaches_a_board(fleet):
    board = testinfra.get_host(f"paramiko://{FIRST}", ssh_config=str(fleet.ssh_config))
    assert board.package("nvidia-l4t-core").version.startswith("35.4.1-")


def test_exec_passes_on_input_output_and_exit_code(lab):
    done = cli("exec", lab.directory, FIRST, "--", "sh", "-c", "cat; id -u >&2; exit 7", input="hello")
    assert (done.stdout, done.stderr, done.returncode) == ("hello", "0\n", 7)


def test_a_reboot_keeps_the_disk_and_the_port_and_resets_the_rest(lab):
    floor = "cat /sys/class/devfreq/*/min_freq"
    boot_id = lab.sh(
        FIRST, "echo kept > /opt/a; touch /run/a; jetson_clocks; cat /proc/sys/kernel/random/boot_id"
    )
    assert lab.sh(FIRST, floor).stdout == "510000000\n"
    lab.reboot(FIRST)
    after = ssh(lab, FIRST, f"cat /opt/a /run/a; {floor}; cat /proc/sys/kernel/random/boot_id").stdout.split()
    assert after[:-1] == ["kept", "114750000"]
    assert after[-1] != boot_id.stdout.strip()
    assert lab.sh(SECOND, "test -e /opt/a", check=False).returncode == 1


def test_a_board_shares_no_namespace_with_the_host_and_lacks_its_powers(lab):
    kinds = ("mnt", "net", "pid", "uts", "ipc", "cgroup")
    theirs = lab.sh(FIRST, f"cd /proc/1/ns && readlink {' '.join(kinds)}").stdout.split()
    assert not set(theirs) & {os.readlink(f"/proc/self/ns/{kind}") for kind in kinds}
    assert lab.sh(FIRST, "ip -o link show up | cut -d: -f2").stdout.split() == ["lo"]
    assert lab.sh(FIRST, "findmnt -no OPTIONS /proc/sys").stdout.startswith("ro,")
    assert lab.sh(FIRST, "find /dev -type b").stdout == ""
    sys_module, sys_rawio, sys_time, mknod = (1 << bit for bit in (16, 17, 25, 27))
    for line in lab.sh(FIRST, "grep -h CapBnd /proc/1/status /proc/self/status").stdout.splitlines():
        assert not int(line.split()[1], 16) & (sys_module | sys_rawio | sys_time | mknod)


def test_boards_listen_on_loopback_only(lab):
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    port = f"{lab.board(FIRST).port:04X}"
    assert [row[1] for row in sockets if row[3] == "0A" and row[1].endswith(port)] == [f"0100007F:{port}"]


def test_a_second_up_leaves_the_first_lab_running(lab):
    with pytest.raises(InputError, match="already up"):
        Lab.up(lab.directory, [NX])
    assert lab.sh(FIRST, "hostname").stdout == f"{FIRST}\n"


def test_an_unknown_host_is_explained(lab):
    with pytest.raises(InputError, match=f"Did you mean '{NX}-"):
        lab.sh(NX, "true")


@pytest.mark.usefixtures("lab")
def test_up_outlives_its_process_and_down_leaves_only_the_users_files(tmp_path):
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/all.yml").write_text("jetson_clocks: true\n")
    lab = Lab(tmp_path)
    try:
        assert cli("up", tmp_path, NX, umask=0o077).returncode == 0
        assert ssh(lab, FIRST, "nvpmodel -q").stdout == "NV Power Mode: MODE_10W_DESKTOP\n5\n"
        running = processes(lab)
        assert len(running) > 3
        assert str(disks(lab)[0]) not in Path("/proc/self/mounts").read_text()
        lab.inventory.write_text("edited")
    finally:
        first, second = cli("down", tmp_path), cli("down", tmp_path)
    assert (first.returncode, second.returncode) == (0, 0)
    assert not any(map(is_alive, running))
    assert not lab.cgroup.exists()
    assert not disks(lab)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["all.yml", "group_vars", "inventory.yml"]
    with pytest.raises(InputError, match=r"would overwrite inventory\.yml"):
        Lab.up(tmp_path, [NX])
    assert lab.inventory.read_text() == "edited"


@pytest.mark.usefixtures("lab")
def test_an_up_that_fails_half_way_leaves_nothing(tmp_path, monkeypatch):
    flash = Board.flash

    def flash_without_a_kernel(board, identity):
        flash(board, identity)
        if board.name == SECOND:
            (board.folder / "upper/boot").mkdir()
            (board.folder / "upper/boot/Image").write_text("not a kernel")

    monkeypatch.setattr(Board, "flash", flash_without_a_kernel)
    with pytest.raises(LabError, match=f"{SECOND} stopped.*No kernel to boot"):
        Lab.up(tmp_path, [f"{NX}:2"])
    assert not Lab(tmp_path).cgroup.exists()
    assert not disks(Lab(tmp_path))
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("lab")
def test_boards_that_are_not_detached_end_with_their_owner(tmp_path):
    imports = "from pathlib import Path; from jetprov.lab.fleet import Lab"
    start = f"Lab.up(Path(), ['{NX}:2'], detach=False)"
    subprocess.run([sys.executable, "-c", f"{imports}; {start}"], cwd=tmp_path, check=True)
    lab = Lab(tmp_path)
    deadline = time.monotonic() + 20
    while (lab.cgroup.exists() or disks(lab)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not lab.down()


@pytest.mark.usefixtures("lab")
def test_a_host_with_only_cgroup2_runs_boards_and_one_without_is_told(tmp_path):
    def on_host_with(mount, script):
        lab = shlex.join([sys.executable, "-c", "from jetprov.cli.commands.lab import app; app()"])
        script = f'mount {mount} /sys/fs/cgroup && lab() {{ {lab} "$@"; }} && {script}'
        command = ["unshare", "--mount", "sh", "-c", script]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    use = f"lab up . {NX} && lab exec . {FIRST} -- systemctl is-system-running; lab down ."
    assert "\nrunning\n" in on_host_with(f"--bind {cgroups.hierarchy()}", use).stdout
    assert not Lab(tmp_path).down()
    assert "needs a writable cgroup2" in on_host_with("-t tmpfs none", f"lab up . {NX}").stderr


def test_a_user_without_root_is_told_so(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(LabUnavailable, match="sudo"):
        requirements.check_host()


def test_a_missing_tool_names_its_package(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    monkeypatch.setattr(requirements, "SYSTEM_PATH", str(tmp_path))
    with pytest.raises(LabUnavailable, match=r"apt-get install .*openssh-client"):
        requirements.check_host()


def test_a_layer_appears_whole_or_not_at_all_and_is_built_once(monkeypatch, tmp_path):
    monkeypatch.setenv(HOME_VARIABLE, str(tmp_path))

    def fail(root):
        (root / "half").touch()
        raise LabError("no")

    with pytest.raises(LabError):
        cache.cached_layer("layer", "recipe", fail)
    layer = cache.cached_layer("layer", "recipe", lambda root: (root / "whole").touch())
    assert [path.name for path in layer.iterdir()] == ["whole"]
    assert cache.cached_layer("layer", "recipe", fail) == layer
    assert cache.cached_layer("layer", "another recipe", lambda root: None) != layer
