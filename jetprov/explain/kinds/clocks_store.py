import re

from jetprov.explain.contract import Explanation, Kind, counted, first
from jetprov.findings import Finding


class ClocksStore(Kind):
    name = "jetson-clocks-store"
    title = "a file of jetson_clocks --store"
    sign = r"^/sys/\S{1,200}/(?:cpu\d+/online|scaling_min_freq|mrq_rate_locked|railgate_enable):\d+$"
    companions = r"^/sys/\S+:\S+$"
    is_free_text = False

    def explain(self, text: str, command: str) -> Explanation:
        settings = {path: value for path, _, value in (line.rpartition(":") for line in text.split())}
        lock = first(r"(?:emc/mrq_rate_locked|override\.emc/clk_state):(\d)$", text)
        offline = re.findall(r"/(cpu\d+)/online:0$", text, re.MULTILINE)
        locked = None if lock is None else lock == "1"
        result = Explanation({"locked": locked, "cores_off": offline, "settings": settings})
        result.shows = [
            f"{counted(len(settings), 'setting')}, which --restore writes back as root. Storing locks "
            "nothing.",
            f"It turns off {', '.join(offline)}." if offline else "It turns off no core.",
            "Restore it only in the power mode that it was stored in.",
        ]
        if locked:
            message = "it was stored while the clocks were locked, so restoring it does not unlock them"
            result.findings.append(
                Finding("stored-locked", "warning", message, "Reboot, and store it again.")
            )
        elif locked is False:
            result.shows.insert(1, "The clocks were free, so restoring it unlocks them.")
        return result
