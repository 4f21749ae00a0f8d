"""The parsers, on NVIDIA's stock confs and on the output of NVIDIA's own programs."""

from types import SimpleNamespace

import pytest

from jetprov.errors import UnreadableOutput
from jetprov.facts.bsp_move import RootSlotSurvey
from jetprov.facts.dla import ActivitySurvey
from jetprov.jetson import boot, clocks, fan, nvpmodel
from jetprov.jetson.power_conf import parse_conf
from jetprov.remote.reads import Outcome
from tests.captures import cases

# The default mode, the default fan profile, the number of modes, and the modes that need a reboot from it.
CONFS = {
    "r32.7.4/nvpmodel_t186": ("MAXP_CORE_ARM", None, 4, []),
    "r32.7.4/nvpmodel_t194": ("MODE_15W_DESKTOP", "quiet", 8, [1]),
    "r32.7.4/nvpmodel_t194_p3668": ("MODE_10W_DESKTOP", "quiet", 9, []),
    "r35.3.1/nvpmodel_t194": ("MODE_15W_DESKTOP", None, 8, [1]),
    "r35.3.1/nvpmodel_t194_p3668": ("MODE_10W_DESKTOP", None, 9, []),
    "r35.3.1/nvpmodel_p3701_0000": ("MODE_30W", None, 4, [0, 1, 3]),
    "r35.3.1/nvpmodel_p3701_0004": ("MODE_30W", None, 4, [0, 1, 3]),
    "r35.3.1/nvpmodel_p3767_0000": ("15W", None, 4, [0, 3]),
    "r35.3.1/nvpmodel_p3767_0001": ("15W", None, 4, [0, 3]),
    "r35.3.1/nvpmodel_p3767_0003": ("15W", None, 2, [1]),
    "r35.3.1/nvpmodel_p3767_0004": ("10W", None, 3, []),
}


@pytest.fixture
def folder(samples):
    return samples.parent / "captures"


def answering(*outcomes):
    """A reader that gives these answers, in turn."""
    replies = (
        SimpleNamespace(value=Outcome(code=code, stdout=out, stderr="", timed_out=False))
        for code, out in outcomes
    )
    return SimpleNamespace(ask=lambda _: next(replies))


def test_every_stock_power_conf(folder):
    found = {}
    for path in folder.glob("conf/*/nvpmodel_*.conf"):
        conf = parse_conf(path.read_text(), strict=True)
        default = conf.modes[conf.default]
        rebooting = [mode.id for mode in conf.modes.values() if mode.needs_reboot_from(default)]
        found[f"{path.parent.name}/{path.stem}"] = (
            default.name,
            conf.default_fan,
            len(conf.modes),
            rebooting,
        )
    assert found == CONFS


def test_a_setting_on_which_nvpmodel_crashes_is_refused_with_its_line(folder):
    text = (
        (folder / "conf/r35.3.1/nvpmodel_p3767_0003.conf")
        .read_text()
        .replace("\nGPU MAX_FREQ", "\nGUP MAX_FREQ", 1)
    )
    with pytest.raises(UnreadableOutput, match="no PARAM section") as caught:
        parse_conf(text, strict=True)
    assert text.splitlines()[caught.value.line - 1].startswith("GUP")


def test_every_stock_fan_conf(folder):
    confs = [fan.parse_conf(path.read_text()) for path in sorted(folder.glob("conf/*/nvfancontrol_*.conf"))]
    usual, five = ["cool", "quiet"], ["cool", "high", "low", "medium", "off"]
    assert [sorted(conf.profiles) for conf in confs] == [["cool"], usual, usual, usual, five, usual]
    for conf in confs:
        changed = set(conf.with_default("own").splitlines()) - set(conf.text.splitlines())
        assert [line.split() for line in changed] == [["FAN_DEFAULT_PROFILE", "own"]]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("r32.7.4-agx-xavier-q-verbose", (2, "MODE_15W", "quiet", 23)),
        ("r35.3.1-agx-orin-q-verbose", (2, "MODE_30W", None, 28)),
        ("r35.3.1-q-verbose-dla1-fused-off", (2, "MODE_30W", None, 26)),
    ],
)
def test_a_verbose_query(folder, name, expected):
    mode = nvpmodel.parse_query((folder / f"output/nvpmodel-{name}.txt").read_text())
    assert (mode.id, mode.name, mode.fan, len(mode.settings)) == expected
    assert nvpmodel.disagreements(mode, {}) == []


@pytest.mark.parametrize(
    ("name", "mode"), [("r32.7.4-agx-xavier", "MODE_15W"), ("r35.3.1-agx-orin", "MODE_30W")]
)
def test_every_query_and_prompt(samples, name, mode):
    every = cases(samples, f"cases-{name}.txt")
    queries = [case for case in every if case.command.endswith(("nvpmodel -q", "nvpmodel -q --verbose"))]
    assert len(queries) == 9
    for case in queries:
        assert nvpmodel.refused_conf(case.out) == (case.recorded if case.code else None)
        if not case.code:
            saved = nvpmodel.parse_query(case.out)
            assert (saved and saved.name) == (mode if case.status.startswith("pmode:0002") else None)
    for case in every:
        assert (nvpmodel.REBOOT_PROMPT in case.out) == ("Reboot required" in case.out)


@pytest.mark.parametrize(
    ("name", "cores", "free"),
    [("r32.7.4-agx-xavier-show-15w", 4, ["GPU"]), ("r35.3.1-agx-orin-show-maxn-locked", 12, [])],
)
def test_the_clocks(folder, name, cores, free):
    shown = clocks.parse_show((folder / f"output/jetson_clocks-{name}.txt").read_text())
    assert (len(shown.cpus), shown.free, shown.partly_locked) == (cores, free, True)


def test_the_fan_daemon(samples):
    running, status, not_root, *_ = cases(samples, "nvfancontrol-r35.3.1.txt")
    assert fan.parse_query(running.out) == fan.parse_query(status.out) == ["quiet"]
    with pytest.raises(UnreadableOutput, match="Sudo permissions"):
        fan.parse_query(not_root.out)


def test_the_slots(samples):
    every = cases(samples, "nvbootctrl-r35.3.1.txt")
    assert (
        boot.parse_slots(every[0].out)
        == boot.parse_slots(every[4].out)
        == boot.Firmware("35.4.1", 0, "A", "A")
    )
    for enabled, slots, expected in ((every[3], every[1], False), (every[6], every[5], True)):
        reader = answering((enabled.code, enabled.out), (slots.code, slots.out))
        assert RootSlotSurvey(reader, "35.3.1").follows_firmware() == expected
    with pytest.raises(UnreadableOutput, match="usage"):
        RootSlotSurvey(answering((64, ""), (64, "usage")), "35.3.1").follows_firmware()


@pytest.mark.parametrize("before", [5, 2**31 - 300, -(2**31) + 5, -300, 2**40])
def test_the_dla_counter_of_32_bits_may_turn_negative_and_come_back(before):
    after = before + 1000 - 2**32 * (before < 2**31 <= before + 1000)
    reader = answering((0, f"0 {before}\n"), (0, f"0 {after}\n"))
    earlier = ActivitySurvey(reader)
    assert ActivitySurvey(reader).since(earlier) == {0: 1000}
