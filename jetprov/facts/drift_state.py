"""What nobody declared: packages, settings, files and services. Nothing that moves by itself."""

import hashlib
import posixpath
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.facts import package_digests
from jetprov.facts.gather import Facts
from jetprov.jetson import packages
from jetprov.redaction import redact, without_logins
from jetprov.remote.reader import Reader
from jetprov.remote.reads import NOT_FOUND, Query, ReadText

NEEDS_ROOT = "only root can read it"
# Each part of a state, and how its keys begin. All other keys are in the part "board".
PARTS = {
    "packages": ("package:", "hold:"),
    "files": ("file:", "service:"),
    "live": ("running:", "pip:", "kernel_build"),
    "containers": ("container:",),
}
# A stamp, and a digest. That of the packages is followed by a slash and the sums of their buckets.
Mark = tuple[str, str]

_UNITS = "/etc/systemd/system"
WATCHED = f"""
/boot/Image* /boot/initrd /boot/dtb /boot/*.dtb /boot/*.dtbo /etc/nv_tegra_release /etc/nv_boot_control.conf
/etc/nvpmodel.conf /etc/nvpmodel /etc/nvfancontrol.conf /etc/nvpower
/etc/apt/sources.list /etc/apt/sources.list.d /etc/apt/preferences /etc/apt/preferences.d /etc/apt/apt.conf.d
/usr/local/cuda /etc/alternatives/cuda /etc/ld.so.conf.d /etc/ld.so.preload /etc/environment
/etc/docker/daemon.json /etc/nvidia-container-runtime/config.toml
/etc/fstab /etc/modules /etc/modules-load.d /etc/modprobe.d /etc/sysctl.conf /etc/sysctl.d /etc/udev/rules.d
{_UNITS} /etc/rc.local /etc/crontab /etc/cron.d /var/spool/cron/crontabs
/etc/passwd /etc/group /etc/sudoers /etc/sudoers.d /etc/ssh/sshd_config /etc/ssh/sshd_config.d
""".split()

# A part is read only if its cheap stamp has changed, and sent only if its digest has.
_PART = r"""
stamp=$({stamp})
echo "$stamp"
[ -z "$stamp" ] || [ "$stamp" != "$1" ] || exit 0
text=$({read}) || exit
digest=$(printf %s "$text" | md5sum) || exit
echo "$digest"
[ "$digest" = "$2" ] || [ -z "$text" ] || {send}
"""
_SEND_ALL = r"""printf '%s\n' "$text" """
_PACKAGES = _PART.format(
    send=package_digests.SEND,
    stamp="exec stat --printf=%i/%s/%z, /var/lib/dpkg/status /var/lib/dpkg/updates 2>/dev/null",
    read=r"""
[ -e /var/lib/dpkg/status ] || exit 0
dpkg-query -W -f='${db:Status-Abbrev} ${Package} ${Version}\n'""",
)
# snapd renames its units at every refresh. A line end in a name would pass for another row.
_FIND = f"""
set --
for path in {" ".join(WATCHED)}; do
    [ ! -e "$path" ] && [ ! -L "$path" ] || set -- "$@" "$path"
    [ ! -d "${{path%/*}}" ] || [ -x "${{path%/*}}" ] || echo "denied $path"
done
find "$@" '(' -name 'snap[-.]*' -o -name '*-snap.*' -o -name '*[[:cntrl:]]*' ')' -prune -o"""
_FILES = _PART.format(
    send=_SEND_ALL,
    stamp=rf"{{ {_FIND} -printf '%i %s %C@\n'; }} 2>/dev/null | md5sum",
    read=rf"""{_FIND} -type l ! -lname '*[[:cntrl:]]*' -printf 'link %p\t%l\n' -o -type l -o \
    ! -readable -printf 'denied %p\n' -prune -o -type f -exec md5sum {{}} +""",
)
# Of the enabled services, the owner's and those that inference needs. Others start and stop on demand.
_PIP_AND_UNITS = rf"""
for path in /usr/local/lib/python3*/dist-packages/*.*-info; do
    [ ! -e "$path" ] || echo "pip ${{path##*/}}"
done
set --
for link in {_UNITS}/*.target.wants/*.service; do
    unit=${{link##*/}}
    case $unit in
    (docker.service | containerd.service | nvfancontrol.service | nvargus-daemon.service) ;;
    (snap.*) continue ;;
    (*) [ -f "{_UNITS}/$unit" ] || continue ;;
    esac
    set -- "$@" "$unit"
done"""
_LIVE = _PART.format(
    send=_SEND_ALL,
    # systemd keeps such a link for each unit that is up, and looking at those starts no program.
    stamp=rf"""{{ {_PIP_AND_UNITS}
for unit; do [ -L "/run/systemd/units/invocation:$unit" ] && echo "$unit" || echo "no $unit"; done
read -r boot < /proc/sys/kernel/random/boot_id; echo "$boot"; }} | md5sum""",
    read=rf"""{_PIP_AND_UNITS}
echo "build $(uname -v)"
[ $# = 0 ] || systemctl show -p Id -p Type -p ActiveState -- "$@" """,
)
# Only those that Docker or Compose keeps running, since others come and go. A question would start a
# stopped Docker, which `running:docker.service` reports.
_CONTAINER = (
    "{{.Name}} {{.Image}} {{.State.Running}} {{.HostConfig.RestartPolicy.Name}} {{json .Config.Labels}}"
)
_KEPT_RUNNING = '/ (always|unless-stopped) [{n]|"com.docker.compose.oneoff":"False"/ {print $1, $2, $3}'
_CONTAINERS = _PART.format(
    send=_SEND_ALL,
    stamp=":",
    read=f"""
command -v docker >/dev/null || exit 0
[ -L /run/systemd/units/invocation:docker.service ] || {{ echo stopped; exit; }}
ids=$(docker ps -aq 2>/dev/null) || {{ echo denied; exit; }}
[ -n "$ids" ] || exit 0
rows=$(docker inspect -f '{_CONTAINER}' $ids 2>&1) ||
    case $rows in (*[Nn]"o such"*) ;; (*) echo "$rows" >&2; exit 1 ;; esac
printf '%s\\n' "$rows" | awk '{_KEPT_RUNNING}' | sort""",
)
# Spelt out, since every apply imports this, and few need the parsers of the BSP.
TEXT_FILES = {
    "extlinux": "/boot/extlinux/extlinux.conf",
    "apt_source": "/etc/apt/sources.list.d/nvidia-l4t-apt-source.list",
}
_TEXTS = {**TEXT_FILES, "serial": "/sys/firmware/devicetree/base/serial-number"}
_DIGEST_LINE = "\n# With its secrets, this text has the digest "
_FACTS = ("module", "l4t", "kernel", "cuda", "cudnn", "tensorrt", "deepstream", "power_mode")
# NVIDIA's boot scripts are of type `simple`, so they count as running for the first moments of a boot.
_END_BY_THEMSELVES = (
    "nv-late-init",
    "nvzramconfig",
    "nv_update_verifier",
    "nv-l4t-bootloader-config",
    "l4t-rootfs-validation-config",
)
_FAN = re.compile(r"(?:fmode|FAN_PROFILE):(?!fanNull)(\S+)")
_SUM = re.compile(r"\\?([0-9a-f]{12})[0-9a-f]{20}  (/.*)")
_WANTED = re.compile(rf"{_UNITS}/[^/]+\.(?:wants|requires)/([^/]+)")


@dataclass
class Reading:
    # A part whose mark held is left out.
    parts: dict[str, dict[str, str]] = field(default_factory=dict)
    marks: dict[str, Mark] = field(default_factory=dict)
    # The packages of these buckets are left out too.
    unchanged_buckets: set[int] = field(default_factory=set)
    # The keys that begin with one of these are not known: why, or "" where that needs no telling.
    unknown: dict[str, str] = field(default_factory=dict)


class StateSurvey:
    def __init__(self, reader: Reader, is_root: bool, marks: Mapping[str, Mark], *, thorough: bool) -> None:
        """`marks` are those of the last reading. A thorough one trusts no stamp, and reads the firmware."""
        self._is_root = is_root
        # Root sees more of the same files.
        self._as = "root " if is_root else "user "
        self._marks = {name: marks.get(name, ("", "")) for name in PARTS}
        self._parts = {}
        for name, script in zip(PARTS, (_PACKAGES, _FILES, _LIVE, _CONTAINERS), strict=True):
            stamp, digest = self._marks[name]
            trusted = stamp.removeprefix(self._as) if stamp.startswith(self._as) and not thorough else ""
            self._parts[name] = reader.ask(Query(["sh", "-c", script, "sh", trusted, *digest.split("/")]))
        self._texts = {key: reader.ask(ReadText(path)) for key, path in _TEXTS.items()}
        self._fans = [
            reader.ask(ReadText(f"/var/lib/{name}/status")) for name in ("nvpmodel", "nvfancontrol")
        ]
        slots = Query(["/usr/sbin/nvbootctrl", "dump-slots-info"], timeout=30)
        self._slots = reader.ask(slots) if thorough and is_root else None
        self._reading = Reading()

    def reading(self, facts: Facts) -> Reading:
        for name, parse in zip(PARTS, (_packages, self._files, _live, self._containers), strict=True):
            self._part(name, parse)
        values: dict[str, str | None] = {**self._from_facts(facts)}
        for key in self._texts:
            values[key] = self._readable((key,), self._text, key)
        values["fan"] = self._readable(("fan",), lambda _: self._fan(), "")
        values["firmware"] = self._readable(("firmware",), self._firmware, values.get("l4t") or "")
        self._reading.parts["board"] = {key: value for key, value in values.items() if value}
        return self._reading

    def _readable(self, keys: tuple[str, ...], read: Callable[[str], str | None], what: str) -> str | None:
        try:
            return read(what)
        except JetprovError as error:
            denied = "Permission denied" in error.message and not self._is_root
            self._reading.unknown |= dict.fromkeys(keys, "") | {
                keys[0]: NEEDS_ROOT if denied else error.message
            }
            return None

    def _part(self, name: str, parse: Callable[[list[str]], dict[str, str]]) -> None:
        def read(_: str) -> None:
            stamp, *rest = self._parts[name].value.answer(f"reading the {name}").split("\n")
            mark = self._marks[name][1]
            known, _, known_sums = mark.partition("/")
            digest, *rows = rest if rest and rest[0] else [known]
            if not digest:
                raise UnreadableOutput(f"the list of {name}", stamp)
            if digest != known:
                sums = rows.pop(0) if name == "packages" and rows else ""
                if sums and not package_digests.are_sums(sums):
                    raise UnreadableOutput(f"the list of {name}", sums)
                self._reading.parts[name], mark = parse(rows), digest
                if sums:
                    self._reading.unchanged_buckets = package_digests.unchanged(known_sums, sums)
                    mark += f"/{sums}"
            self._reading.marks[name] = (self._as + stamp, mark)

        self._readable(PARTS[name], read, name)

    def _files(self, rows: list[str]) -> dict[str, str]:
        values: dict[str, str] = {}
        for row in filter(None, rows):
            kind, _, rest = row.partition(" ")
            path, _, target = rest.partition("\t")
            if kind == "denied":
                self._reading.unknown[f"file:{path}"] = NEEDS_ROOT
            elif kind == "link" and (unit := _WANTED.fullmatch(path)):
                values.setdefault(f"service:{unit[1]}", "enabled")
            elif kind == "link" and target == "/dev/null" and posixpath.dirname(path) == _UNITS:
                values[f"service:{posixpath.basename(path)}"] = "masked"
            elif kind == "link":
                values[f"file:{path}"] = f"link to {target}"
            elif summed := _SUM.fullmatch(row):
                values[f"file:{summed[2]}"] = summed[1]
            else:
                raise UnreadableOutput("the list of files", row)
        values.pop(f"file:{TEXT_FILES['apt_source']}", None)
        return values

    def _containers(self, rows: list[str]) -> dict[str, str]:
        values = {}
        for row in filter(None, rows):
            match row.split():
                case ["stopped" | "denied" as why]:
                    needs_root = why == "denied" and not self._is_root
                    self._reading.unknown["container:"] = NEEDS_ROOT if needs_root else ""
                case [name, image, "true" | "false" as running]:
                    state = "" if running == "true" else ", not running"
                    values[f"container:{name[1:]}"] = f"image {image.removeprefix('sha256:')[:12]}{state}"
                case _:
                    raise UnreadableOutput("the list of containers", row)
        return values

    def _from_facts(self, facts: Facts) -> dict[str, str | None]:
        jetson, rules = facts.jetson, {finding.rule for finding in facts.findings}
        values: dict[str, str | None] = {key: getattr(jetson, key, None) for key in _FACTS}
        values["kernel"] = str(facts.system.get("kernel") or "")
        values["os"] = str(facts.system.get("distribution_version") or "")
        locked = jetson.clocks_locked if jetson else None
        values["clocks"] = None if locked is None else "locked" if locked else "unlocked"
        if "power-mode-not-live" in rules:
            values["power_mode"] = "not the saved one"
        if "unreadable-fact" in rules:
            self._reading.unknown |= {key: "" for key, value in values.items() if not value}
        if jetson and not self._is_root:
            self._reading.unknown["clocks"] = NEEDS_ROOT
        return values

    def _text(self, key: str) -> str:
        text = without_logins(self._texts[key].value or "").strip("\0\n")
        return storable(text) if key in TEXT_FILES else text

    def _fan(self) -> str:
        return ", ".join(sorted({name for file in self._fans for name in _FAN.findall(file.value or "")}))

    def _firmware(self, l4t: str) -> str | None:
        """On r32 nvbootctrl tells no version."""
        if not l4t or l4t.startswith("32."):
            return None
        if self._slots is None:
            self._reading.unknown["firmware"] = ""
        elif self._slots.value.code != NOT_FOUND:
            from jetprov.jetson.boot import parse_slots

            return parse_slots(self._slots.value.answer("nvbootctrl")).version
        return None


def storable(text: str) -> str:
    """Runs know different secrets, so a text that is masked ends in the digest to compare it by."""
    masked = redact(text)
    return text if masked == text else masked + _DIGEST_LINE + identity(text)


def identity(text: str) -> str:
    """The same for a text, however `storable` has masked it."""
    _, masked, digest = text.rpartition(_DIGEST_LINE)
    return digest if masked else hashlib.sha256(ascii(text).encode()).hexdigest()[:12]


def _packages(rows: list[str]) -> dict[str, str]:
    installed = packages.parse_installed("\n".join(rows)).values()
    values = {f"package:{one.name}": one.version + ("" if one.sound else ", half done") for one in installed}
    return values | {f"hold:{one.name}": "held" for one in installed if one.held}


def _live(rows: list[str]) -> dict[str, str]:
    values = {}
    unit: dict[str, str] = {}
    for row in [*rows, ""]:
        kind, _, rest = row.partition(" ")
        if kind == "build":
            values["kernel_build"] = rest
        elif kind == "pip":
            name, _, version = rest.rpartition(".")[0].partition("-")
            values[f"pip:{name.lower()}"] = version
        elif "=" in row:
            unit.update([row.partition("=")[::2]])
        elif row or (unit and not unit.keys() >= {"Id", "ActiveState"}):
            raise UnreadableOutput("the list of services", row or str(unit))
        elif unit:
            if unit.get("Type") != "oneshot":
                running = unit["ActiveState"] in ("active", "activating", "reloading")
                running &= unit["Id"].removesuffix(".service") not in _END_BY_THEMSELVES
                values[f"running:{unit['Id']}"] = "running" if running else "not running"
            unit = {}
    return values
