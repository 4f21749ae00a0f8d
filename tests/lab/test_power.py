import pytest

from tests.lab.shapes import shape, without

ORIN, XAVIER, NX = "agx-orin-35.4.1-1", "agx-xavier-32.7.2-1", "xavier-nx-35.4.1-1"
ORIN_NANO, NANO, THOR = "orin-nano-36.4.3-1", "nano-32.7.4-1", "thor-38.4.0-1"
AS_USER = "setpriv --reuid nvidia --regid nvidia --init-groups"
GPU_FLOOR = "cat /sys/class/devfreq/*/min_freq"


@pytest.fixture(scope="module")
def lab(start_module_lab):
    """Boards that these tests change."""
    return start_module_lab("agx-orin-35.4.1", "orin-nano-36.4.3", "nano-32.7.4", "xavier-nx-35.4.1")


def said(lab, host, script):
    done = lab.sh(host, f"exec 2>&1\n{script}", check=False)
    return done.stdout, done.returncode


def test_the_verbose_query_is_a_real_orin_nanos(fleet, samples):
    real = (samples / "power/nvpmodel/q_verbose_orin_nano_super_r36.4.3.txt").read_text()
    assert fleet.sh(ORIN_NANO, "nvpmodel -q --verbose").stdout == real


@pytest.mark.parametrize(
    ("host", "command", "sample"),
    [
        (NANO, "nvpmodel -q", "nvpmodel/q_nano_r32.txt"),
        (THOR, "nvpmodel -q", "nvpmodel/q_thor_r38.txt"),
        (NX, "nvpmodel -p --verbose | grep POWER_MODEL", "nvpmodel/p_verbose_grep_xavier_nx_r35.1.txt"),
        (THOR, "nvpmodel -m 2", "nvpmodel/m_reboot_eof_thor.txt"),
        (ORIN_NANO, "echo no | nvpmodel -m 3 | tr 3 1", "nvpmodel/m_reboot_declined.txt"),
        (ORIN_NANO, f"{AS_USER} jetson_clocks --show", "clocks/show_orin_nano_not_root.txt"),
    ],
)
def test_output_is_a_real_boards(fleet, samples, host, command, sample):
    assert said(fleet, host, command)[0] == (samples / "power" / sample).read_text()


@pytest.mark.parametrize(
    ("host", "command", "sample"),
    [
        (XAVIER, "nvpmodel -q", "nvpmodel/q_agx_xavier_r32.txt"),
        (THOR, "nvpmodel -q --verbose", "nvpmodel/q_verbose_thor_r38_locked.txt"),
        (ORIN, "jetson_clocks --show", "clocks/show_agx_orin_r35_unlocked.txt"),
        (ORIN_NANO, "jetson_clocks --show", "clocks/show_orin_nano_super_r36.4.3_unlocked.txt"),
        (NANO, "jetson_clocks --show", "clocks/show_nano_r32_5w_unlocked.txt"),
        (THOR, "jetson_clocks --show", "clocks/show_thor_r38_unlocked.txt"),
    ],
)
def test_output_has_the_shape_of_a_real_boards(fleet, samples, host, command, sample):
    mode_name = r"(?<=Power Mode: ).*"
    real = (samples / "power" / sample).read_text()
    assert shape(without(mode_name, fleet.sh(host, command).stdout)) == shape(without(mode_name, real))


def test_r32_gives_a_user_the_right_mode_and_errors(lab, samples):
    lab.sh(NANO, "nvpmodel -m 1")
    real = (samples / "power/nvpmodel/q_nano_r32_user.txt").read_text()
    assert said(lab, NANO, f"{AS_USER} nvpmodel -q")[0].endswith(real)


def test_caps_snap_to_a_step_either_way_and_the_lock_is_a_real_nanos(lab, samples):
    shown = lab.sh(NANO, "nvpmodel -m 1 && jetson_clocks --fan && jetson_clocks --show").stdout
    assert shown == (samples / "power/clocks/show_nano_r32_5w_locked.txt").read_text()


def test_the_reboot_prompt_waits_on_an_open_stdin_and_changes_nothing_without_a_yes(fleet):
    assert said(fleet, ORIN, "sleep 1 | timeout 0.8 nvpmodel -m 0")[1] == 124
    assert said(fleet, ORIN, "nvpmodel -m 0")[1] == 234
    assert fleet.sh(ORIN, "cat /var/lib/nvpmodel/status").stdout == "pmode:0002"


def test_yes_and_force_reboot_into_the_mode(lab):
    board = lab.board(ORIN)
    for command, cores in {"echo YES | nvpmodel -m 0": "0-11\n", "nvpmodel -m 1 --force": "0-3\n"}.items():
        before = board.boot_id()
        board.sh(command, check=False)
        board.wait_until_booted(after=before)
        assert board.sh("cat /sys/devices/system/cpu/online").stdout == cores


def test_the_query_reports_the_saved_mode_and_the_service_cannot_apply_its_mask(lab):
    lab.sh(ORIN_NANO, "printf pmode:0003 > /var/lib/nvpmodel/status")
    assert lab.sh(ORIN_NANO, "nvpmodel -q").stdout == "NV Power Mode: 7W\n3\n"
    assert "REAL_VAL: 240 CONF_VAL: 252" in lab.sh(ORIN_NANO, "nvpmodel -q --verbose").stdout
    output, status = said(lab, ORIN_NANO, "/etc/systemd/nvpmodel.sh")
    assert status == 255
    assert "Error writing 252 to /sys/devices/platform/gpu.0/tpc_pg_mask: 16" in output


def test_an_unknown_mode_fails(fleet):
    output, status = said(fleet, NX, "nvpmodel -m 9")
    assert status
    assert "request for bad power mode 9" in output


def test_running_the_stock_service_again_undoes_the_lock(lab):
    assert lab.sh(NX, f"jetson_clocks; {GPU_FLOOR}").stdout == "510000000\n"
    assert lab.sh(NX, f"systemctl start nvpmodel; {GPU_FLOOR}").stdout == "114750000\n"
    assert said(lab, NX, "systemctl is-active nvpmodel")[0] == "inactive\n"


def test_restore_unlocks_and_store_asks_before_overwriting(lab):
    lab.sh(ORIN, "jetson_clocks --store /root/saved")
    unlocked = lab.sh(ORIN, "jetson_clocks --show").stdout
    assert "FreqOverride=1" in lab.sh(ORIN, "jetson_clocks; jetson_clocks --show").stdout
    question = "File /root/saved already exists. Can I overwrite it? Y/N:\n"
    question += "Error: file /root/saved already exists!\n"
    assert said(lab, ORIN, "jetson_clocks --store /root/saved") == (question, 1)
    assert lab.sh(ORIN, "jetson_clocks --restore /root/saved >&2; jetson_clocks --show").stdout == unlocked
    assert said(lab, ORIN, "jetson_clocks --restore /root/missing")[1] == 1


def test_jetson_clocks_exits_0_on_a_failed_write_and_an_unknown_flag(lab):
    hidden = "unshare --mount sh -c 'mount -t tmpfs none /sys/class/devfreq && jetson_clocks'"
    output, status = said(lab, ORIN_NANO, hidden)
    assert ("Error: Failed to max GPU frequency!" in output, status) == (True, 0)
    output, status = said(lab, ORIN_NANO, "jetson_clocks --off")
    assert ("Usage" in output, status) == (True, 0)


def test_the_conf_has_the_quirks_of_a_real_one(fleet):
    conf = fleet.sh(ORIN, "test -L /etc/nvpmodel.conf && cat /etc/nvpmodel.conf").stdout
    for quirk in ("\n<PARAM ", "# < POWER_MODEL ID=id_num", "\nMAX_FREQ_KNEXT ", "\nFREQ_TABLE "):
        assert quirk in conf
