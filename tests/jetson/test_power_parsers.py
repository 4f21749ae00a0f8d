"""The nvpmodel, jetson_clocks and fan parsers, on output that was captured on real boards."""

import re
import subprocess
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.jetson import clocks, fan, nvpmodel, power_advice
from jetprov.jetson.nvpmodel import SavedMode, Setting
from jetprov.jetson.power_conf import parse_conf
from jetprov.modules.jetson.power import _clock_units
from jetprov.modules.jetson.power._clock_units import LOCK
from jetprov.modules.util.file_plan import Placement, lineage
from jetprov.remote.reads import FileInfo

SHOWN = {
    "nano_r32_5w_unlocked": (False, 2, [614400000]),
    "nano_r32_5w_locked": (True, 2, [614400000]),
    "agx_orin_r35_unlocked": (False, 12, [1300500000]),
    "agx_orin_r36_30w_locked": (True, 8, [612000000]),
    "agx_orin_r36.5_maxn_locked_fan": (True, 12, [1300500000]),
    "orin_nano_super_r36.4.3_unlocked": (False, 6, [918000000]),
    "orin_nano_super_r39.2_unlocked": (False, 6, [918000000]),
    "orin_r36.4.4_super_in_name_only": (False, 6, [624750000]),
    "thor_r38_unlocked": (False, 14, [1575000000, 1692000000]),
}
FIRST_RELEASES_SCRIPT = "3832c762714d259747f54f90e03731b79476b2a0e7cf64cb172221f4d5e1ebd8"
PARSERS = [
    nvpmodel.parse_query,
    clocks.parse_show,
    clocks.parse_files,
    parse_conf,
    fan.parse_conf,
    fan.parse_query,
]


@pytest.fixture
def read(samples):
    return lambda name: (samples / "power" / name).read_text()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("agx_orin_r36.5", (0, "MAXN", None, 0)),
        ("agx_xavier_r32", (0, "MAXN", "quiet", 0)),
        ("nano_r32", (0, "MAXN", None, 0)),
        ("nano_r32_user", (1, "5W", None, 0)),
        ("thor_r38", (1, "120W", None, 0)),
        ("verbose_xavier_nx_r32", (2, "MODE_15W_6CORE", "quiet", 23)),
        ("verbose_orin_nano_super_r36.4.3", (1, "25W", None, 25)),
        ("verbose_thor_r38_locked", (0, "MAXN", None, 52)),
    ],
)
def test_the_saved_mode(read, name, expected):
    mode = nvpmodel.parse_query(read(f"nvpmodel/q_{name}.txt"))
    assert (mode.id, mode.name, mode.fan, len(mode.settings)) == expected
    if mode.settings:
        assert any(row.real != row.conf for row in mode.settings)
        assert nvpmodel.disagreements(mode, {}) == []
        first, *rest = mode.settings
        off = replace(mode, settings=[replace(first, real="0"), *rest])
        assert nvpmodel.disagreements(off, {}) == ["CPU_ONLINE CORE_0 is 0, not 1"]


def test_a_board_may_have_no_saved_mode():
    assert nvpmodel.parse_query("NVPM WARN: power mode is not set!\n") is None


def test_only_the_reboot_prompt_is_taken_for_one(samples):
    outputs = {path.stem: path.read_text() for path in (samples / "power/nvpmodel").glob("[mp]_*")}
    asking = {name for name, text in outputs.items() if nvpmodel.REBOOT_PROMPT in text}
    assert (len(outputs), asking) == (5, {"m_reboot_declined", "m_reboot_eof_thor"})


@given(st.lists(st.integers(1, 10**9), min_size=4, max_size=12, unique=True).map(sorted), st.data())
def test_a_cap_may_snap_to_either_neighbouring_step_and_no_further(table, data):
    cap = data.draw(st.integers(table[1], table[2]))

    def holds(real):
        row = Setting("GPU", "MAX_FREQ", "/gpu/max_freq", str(real), str(cap))
        return not nvpmodel.disagreements(SavedMode(0, "A", settings=[row]), {row.frequency_table: table})

    assert holds(table[1])
    assert holds(table[2])
    if table[1] < cap < table[2]:
        assert not holds(table[0])
        assert not holds(table[3])


@pytest.mark.parametrize("name", SHOWN)
def test_the_clocks(read, name):
    found = clocks.parse_show(read(f"clocks/show_{name}.txt"))
    assert (found.locked, len(found.cpus), [gpu.ceiling for gpu in found.gpus.values()]) == SHOWN[name]
    assert found.partly_locked == found.locked


def as_sysfs(shown):
    """The files behind a real board's `jetson_clocks --show`."""
    cpus, devfreq = "/sys/devices/system/cpu", "/sys/class/devfreq"
    files = {f"{cpus}/online": re.search(r"Online CPUs: ([\d,-]*\d)", shown)[1]}
    devices = {"GPU": "17000000.gv11b", "EMC": "bwmgr"}
    online = clocks.parse_show(shown).cpus
    for name, low, high, lock in re.findall(
        r"(?m)^(cpu\d+|GPU|gpu-\S+|EMC)\b.*MinFreq=(\d+) MaxFreq=(\d+)(?:.*Override=(.))?", shown
    ):
        prefix = f"{devfreq}/{devices.get(name, name)}/"
        if name.startswith("cpu"):
            prefix, files[f"{cpus}/{name}/online"] = f"{cpus}/{name}/cpufreq/scaling_", int(name in online)
        if lock:
            emc = {"min_rate": low, "max_rate": high, "mrq_rate_locked": lock}
            files |= {f"/sys/kernel/debug/bpmp/debug/clk/emc/{key}": value for key, value in emc.items()}
        else:
            files |= {f"{prefix}min_freq": low, f"{prefix}max_freq": high}
    return files


@pytest.mark.parametrize("name", SHOWN)
def test_the_controller_and_the_boot_script_read_from_sysfs_what_jetson_clocks_shows(read, tmp_path, name):
    shown = read(f"clocks/show_{name}.txt")
    for path, value in as_sysfs(shown).items():
        (tmp_path / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path[1:]).write_text(f"{value}\n")
    functions = LOCK.argv[2].partition('case "${1:-}"')[0]
    script = f"{functions}grep -Hs . {' '.join(clocks.FILES)}; is_locked".replace("/sys/", "./sys/")
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode == 0) == SHOWN[name][0]
    assert clocks.parse_files(done.stdout.replace("./sys/", "/sys/")) == clocks.parse_show(shown)


@pytest.mark.parametrize(("digest", "is_drift"), [(FIRST_RELEASES_SCRIPT, False), ("0" * 64, True)])
def test_the_lock_script_of_the_first_release_is_no_drift(digest, is_drift):
    def found(kind, sha256=None):
        return FileInfo(kind=kind, mode=0o755, uid=0, gid=0, size=1, target=None, sha256=sha256)

    script = "/usr/local/sbin/jetprov-clocks"
    seen = {path: None for one in (*_clock_units.FILES, *_clock_units.LINKS) for path in lineage(one)}
    seen[script] = found("file", digest)
    placement = Placement(seen)
    _clock_units.install(placement, seen)
    assert (script in placement.after) == is_drift


def test_the_clocks_need_root(read):
    with pytest.raises(JetprovError, match="become"):
        clocks.parse_show(read("clocks/show_orin_nano_not_root.txt"))


def test_a_super_mode_without_super_clocks_is_reported(read):
    def advice(name):
        return [
            *power_advice.about_live_mode("MAXN_SUPER", clocks.parse_show(read(f"clocks/show_{name}.txt")))
        ]

    assert "624.75 MHz" in advice("orin_r36.4.4_super_in_name_only")[0].message
    assert advice("orin_nano_super_r36.4.3_unlocked") == []


def test_a_conf_whose_only_id_is_17(read):
    conf = parse_conf(read("conf/tx2_r32_only_id17.conf"))
    assert (list(conf.modes), conf.default, conf.cores) == ([17], 17, [0, 1, 2, 3, 4, 5])
    assert conf.find("mode_17") is conf.find("17")
    assert conf.modes[17].settings["GPU", "MAX_FREQ"] == "854250000"


def test_the_quirks_of_nvidias_confs():
    conf = parse_conf("""
        # < POWER_MODEL ID=id_num NAME=mode_name >
        <PARAM TYPE=HWMON NAME=LIMIT >
        WARN /sys/class/hwmon  curr1_max
        < POWER_MODEL   ID=0 NAME=15W >
        TPC_POWER_GATING TPC_PG_MASK   240
        < POWER_MODEL ID=2 NAME=MAXN_SUPER >
        TPC_POWER_GATING TPC_PG_MASK 240
        < POWER_MODEL ID=3 NAME=7W >
        TPC_POWER_GATING TPC_PG_MASK 252
        < POWER_MODEL ID=4 NAME=OWN >
        < PM_CONFIG DEFAULT=0 >""")
    assert [mode.needs_reboot_from(conf.find("15w")) for mode in conf.modes.values()] == [
        False,
        False,
        True,
        False,
    ]
    with pytest.raises(JetprovError, match=r"15W \(0\), MAXN_SUPER \(2\)"):
        conf.find("MAXN")


def test_every_fans_default_changes_and_nothing_else():
    one = "<FAN {}>\n\tFAN_PROFILE cool {{\n\t}}\n\tFAN_PROFILE own{{\n\t}}\n"
    one += "\t#FAN_PROFILE old\n\tFAN_DEFAULT_PROFILE {}\n"
    conf = fan.parse_conf(one.format(1, "cool") + one.format(2, "cool"))
    assert conf.profiles == ["cool", "own"]
    assert conf.with_default("own") == one.format(1, "own") + one.format(2, "own")
    assert fan.parse_query("FAN1:FAN_PROFILE:cool\nFAN1:FAN_GOVERNOR:cont\n") == ["cool"]


@pytest.mark.parametrize("parse", PARSERS)
def test_output_that_is_not_understood_is_quoted(parse):
    with pytest.raises(UnreadableOutput, match="Segmentation fault"):
        parse("Segmentation fault\n")


@given(data=st.data())
def test_damaged_output_is_read_or_refused_and_never_crashes(samples, data):
    paths = [path for path in sorted((samples / "power").glob("*/*")) if path.parent.name != "tegrastats"]
    text = data.draw(st.sampled_from(paths)).read_text()
    start = data.draw(st.integers(0, len(text)))
    damaged = text[:start] + data.draw(st.text(max_size=4)) + text[start + data.draw(st.integers(0, 200)) :]
    for parse in PARSERS:
        with suppress(JetprovError):
            if isinstance(found := parse(damaged), SavedMode):
                nvpmodel.disagreements(found, {})
