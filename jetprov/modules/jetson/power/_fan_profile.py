"""The fan profile. On r32 nvpmodel keeps it; later releases have a daemon for it."""

from dataclasses import dataclass

from jetprov.errors import JetprovError
from jetprov.facts.systemd import UnitSurvey, systemctl
from jetprov.jetson import fan, nvpmodel
from jetprov.jetson.fan import FanConf
from jetprov.modules.contract import Change
from jetprov.modules.util.file_plan import PathSurvey, Placement, Seen
from jetprov.remote.content import Content
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query, ReadBytes, Resolve
from jetprov.remote.steps import Attributes, Remove, Restore, Run

_CONF = "/etc/nvfancontrol.conf"
# The profile saved here wins over the conf's default.
_STATUS = "/var/lib/nvfancontrol/status"
_SERVICE = "nvfancontrol.service"
_AWAIT_DAEMON = "for _ in $(seq 50); do nvfancontrol -q | grep -q FAN_PROFILE && break; sleep 0.2; done"
_R32_PROFILES = ("quiet", "cool")


@dataclass(frozen=True)
class Daemon:
    # Behind the link, which has to stay a link.
    conf_path: str
    conf: FanConf
    seen: Seen
    # None when it is not running.
    in_use: list[str] | None


def observe_daemon(board: Reader) -> Daemon | None:
    path, text, unit = board.ask(Resolve(_CONF)), board.ask(ReadBytes(_CONF)), UnitSurvey(board, _SERVICE)
    if text.value is None:
        return None
    files = PathSurvey(board, files=[path.value])
    in_use = None
    if unit.unit().running:
        in_use = fan.parse_query(
            board.get(Query(["nvfancontrol", "-q"], timeout=30)).answer("nvfancontrol -q")
        )
    # Latin-1 takes any byte there and back, so comments survive the edit whatever they are written in.
    return Daemon(path.value, fan.parse_conf(text.value.decode("latin-1")), files.seen(), in_use)


def fan_change(
    wanted: str, daemon: Daemon | None, r32_profile: str | None, r32_default: str | None
) -> Change:
    if daemon:
        return _of_daemon(fan.find(wanted, daemon.conf.profiles), daemon)
    # nvpmodel forgets the profile when its status file has been emptied.
    former = r32_profile or r32_default
    if former is None:
        raise JetprovError(
            f"this board has no fan profiles: nvpmodel names no fan mode, and {_CONF} does not exist",
            "Leave jetson_fan_profile unset for it.",
        )
    profile = fan.find(wanted, _R32_PROFILES)
    steps, undo = ([Run([nvpmodel.PROGRAM, "-d", name], timeout=60)] for name in (profile, former))
    if profile == r32_profile:
        steps = undo = []
    return Change({"fan": r32_profile}, {"fan": profile}, steps, undo)


def _of_daemon(profile: str, daemon: Daemon) -> Change:
    conf = Placement(daemon.seen)
    conf.file(daemon.conf_path, Content.of(daemon.conf.with_default(profile).encode("latin-1")), Attributes())
    found = ", ".join(daemon.in_use) if daemon.in_use else f"none: {_SERVICE} is not running"
    if found == profile and not conf.steps:
        return Change({"fan": found}, {"fan": profile}, undo=[])
    stop, start = systemctl("stop", _SERVICE), systemctl("start", _SERVICE)
    return Change(
        {"fan": f"{found}, but not as the default" if found == profile else found},
        {"fan": profile},
        [
            stop,
            *conf.steps,
            Remove(_STATUS),
            start,
            Run(["sh", "-c", _AWAIT_DAEMON], label="nvfancontrol -q"),
        ],
        [stop, *conf.undo, Restore(_STATUS, regenerated=True), *([start] if daemon.in_use else [])],
    )
