from collections.abc import Iterator, Mapping
from dataclasses import asdict

from jetprov.explain.contract import Explanation, Kind, counted
from jetprov.findings import Finding
from jetprov.jetson import apt_guard, packages
from jetprov.jetson.apt import Transaction
from jetprov.jetson.apt_log import parse_history
from jetprov.jetson.versions import l4t_of_package
from jetprov.rules.contract import listed
from jetprov.rules.util import topics


class AptHistory(Kind):
    name = "apt-history"
    title = "apt's history.log"
    sign = r"^Start-Date: "
    companions = (
        r"^(?:Commandline|Requested-By|Install|Reinstall|Upgrade|Downgrade|Remove|Purge|End-Date): "
        r"|^Error: Sub-process"
    )

    def explain(self, text: str, command: str) -> Explanation:
        # The end of a log begins in the middle of an entry.
        history = parse_history(text[text.index("Start-Date: ") :])
        result = Explanation({"l4t": None, "transactions": [asdict(one) for one in history]})
        result.shows = [f"{counted(len(history), 'run')} of apt. The last was {history[-1]}."]
        for one in history:
            moves = {change.name: (change.before, change.after) for change in one.changes}
            result.findings += of_moves(moves, str(one))
            if release := l4t_of_package(moves.get(packages.CORE, ("", ""))[1] or ""):
                result.values["l4t"] = result.readings[topics.l4t] = release
            if one.error or not one.finished:
                is_last = one is history[-1]
                message = f"{one} {'failed' if one.error else 'has no end: it was cut short, or still runs'}"
                remedy = (
                    "Run 'dpkg --configure -a' before any reboot. /var/log/apt/term.log says what went wrong."
                )
                finding = Finding(
                    "apt-failed", "error" if is_last else "info", message, remedy, evidence=one.error
                )
                result.findings.append(finding)
        return result


def of_moves(moves: Mapping[str, tuple[str | None, str | None]], who: str) -> Iterator[Finding]:
    """`moves` has each package's version before and after. A first installation moves nothing."""
    old = {name: before for name, (before, after) in moves.items() if before and before != after}
    new = {name: after for name, (_, after) in moves.items() if after and name in old}
    if moved := apt_guard.of_nvidia(Transaction(new, [name for name in old if name not in new], old)):
        before, after = (l4t_of_package(versions.get(packages.CORE, "")) for versions in (old, new))
        what = (
            f"L4T from {before} to {after}" if before and after and before != after else "NVIDIA's packages"
        )
        yield Finding(
            "bsp-moved",
            "warning",
            f"{who} moved {what}",
            "A plain upgrade takes the newest point release. Engines and the ComputeCache may be stale now: "
            "measure again after the reboot. jetson_l4t and jetson_packages pin the other boards.",
            evidence=f"moved: {listed(moved)}",
        )
