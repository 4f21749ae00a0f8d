import re
from collections.abc import Iterator

from jetprov.explain.contract import Explanation, Kind, counted, first, lines_with
from jetprov.explain.kinds.apt_history import of_moves
from jetprov.findings import Finding
from jetprov.jetson import apt, packages
from jetprov.jetson.versions import l4t_of_package
from jetprov.rules.util import topics

_NAME = r"([a-z0-9][a-z0-9+.-]+)(?::\w+)?"
_DPKG_LOG = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d "
_FAILED_LIST = r"^Errors were encountered while processing:\n((?:[\w./+:%~-]+\n)*)"
_LOCK = r"Could not get lock|Unable to acquire the dpkg frontend lock"


class AptTranscript(Kind):
    name = "apt-transcript"
    title = "what apt or dpkg printed or logged"
    sign = (
        rf"^(?:Setting up|Unpacking|Removing) {_NAME} \(|^Reading package lists|^dpkg: (?:error|dependency)"
        r"|^The following (?:\w+ )?packages (?:will be|have been)"
        r"|^Errors were encountered while processing|^(?:Hit|Get|Ign|Err):\d+ (?:https?|file):"
        r"|^E: (?:Sub-process|Could not get lock|Unable to|dpkg was|Unmet|Release file for)"
        rf"|^\d+ upgraded, \d+ newly|^Configuration file '/|{_DPKG_LOG}(?:upgrade|install|status|configure) "
    )
    # Its lists have a name a line.
    companions = r"^[a-z][a-z0-9+.-]+$"

    def explain(self, text: str, command: str) -> Explanation:
        moves = {
            name: (old, new)
            for name, new, old in re.findall(rf"(?m)^Unpacking {_NAME} \((\S+)\) over \((\S+)\)", text)
        }
        moves |= {
            name: (old, new)
            for name, old, new in re.findall(rf"(?m){_DPKG_LOG}upgrade {_NAME} (\S+) (\S+)", text)
        }
        versions = {name: new for name, (_, new) in moves.items()}
        versions |= dict(re.findall(rf"(?m)^Setting up {_NAME} \((\S+)\)", text))
        broken = [name for names in re.findall(_FAILED_LIST, text, re.MULTILINE) for name in names.split()]
        broken = list(dict.fromkeys([*re.findall(r"dpkg: error processing package (\S+)", text), *broken]))
        release = l4t_of_package(versions.get(packages.CORE, ""))
        result = Explanation({"l4t": release, "packages": versions, "failed": broken})
        result.shows += [f"dpkg worked on {counted(len(versions), 'package')}."] if versions else []
        result.shows += [f"It left {counted(len(broken), 'package')} half installed."] if broken else []
        result.findings += [*of_moves(moves, "apt"), *_troubles(text, broken)]
        result.readings = {topics.broken_packages: broken} | ({topics.l4t: release} if release else {})
        if summary := first(r"^(\d+ upgraded, .*)", text):
            result.shows.insert(0, f"apt's plan: {summary}")
            if not versions:
                result.readings[topics.upgrade] = _plan(text)
        return result


def _plan(text: str) -> apt.Transaction:
    """Without --simulate, apt names no versions."""
    simulated = apt.parse_simulation(text)
    upgraded = (
        first(r"^The following packages will be upgraded:\n((?:[a-z0-9 +.:-]+\n)*)", text) or ""
    ).split()
    unknown = dict.fromkeys(upgraded, "")
    return simulated if simulated.touched else apt.Transaction(unknown, [], unknown)


def _troubles(text: str, broken: list[str]) -> Iterator[Finding]:
    if packages.BOOTLOADER in broken:
        yield Finding(
            "bootloader-not-installed",
            "error",
            "the bootloader package failed, so the firmware was not written",
            "It picks its payload by the board's name in /etc/nv_boot_control.conf, and fails on one that it "
            "does not know, as on a vendor's carrier. Take the upgrade from the vendor. Moving "
            "/var/lib/dpkg/info aside, as forums advise, only hides the failure.",
            evidence=lines_with(r"bootloader update FAILED|does not match any known|^\d{4}-\d{3}-", text),
        )
    if files := re.findall(r"(?m)^Configuration file '(/[^']+)'", text):
        yield Finding(
            "conffile-prompt",
            "warning",
            f"dpkg asked what to do with the edited {', '.join(dict.fromkeys(files))}",
            "An unattended run waits there for ever. NVIDIA says to take the package's version (Y): N keeps "
            "the old release's file, and leaves the new one as .dpkg-dist.",
            evidence=lines_with(r"\(Y/I/N/O/D/Z\)", text),
        )
    if held := lines_with(_LOCK, text, 1):
        remedy = (
            "Wait: the apt-daily timers start soon after boot. Do not delete the lock. Without sudo, add it."
        )
        yield Finding("apt-locked", "error", "apt could not get its lock", remedy, evidence=held)
    elif early := lines_with("is not valid yet|not yet valid certificate", text):
        days = max(map(int, re.findall(r"invalid for another (\d{1,6})d", text)), default=0)
        message = "the board's clock is " + (f"about {counted(days, 'day')} behind" if days else "behind")
        remedy = "Set the clock, with NTP or 'date -s'. A board without a clock battery forgets the time."
        yield Finding("clock-skew", "error", message, remedy, evidence=early)
    elif not broken and (errors := lines_with("^E: |^dpkg: error", text)):
        yield Finding("apt-failed", "error", "apt failed", "Its own words say why.", evidence=errors)
