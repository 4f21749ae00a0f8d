from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson.power_advice import about_rebooting_into
from jetprov.rules._readings import NotApplicable, Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class LowEmcBoot(Rule):
    """On L4T 39.2, an Orin's saved mode caps the memory clock.

    It can crash while it boots that way, more so with a display. This is NVIDIA's known issue 6236259.
    """

    name = "low-emc-boot"
    severity = "warning"
    remedy = "Choose a mode that leaves the memory clock free, or try reboots on a board that you can reach."
    needs = (topics.jetson, topics.mode, topics.power_conf)

    def judge(self, board: Readings) -> Iterator[Finding]:
        saved = board[topics.mode].saved
        if not saved or not (mode := board[topics.power_conf].modes.get(saved.id)):
            raise NotApplicable
        evidence = f"{mode.name}: EMC MAX_FREQ {mode.settings.get(('EMC', 'MAX_FREQ'))}"
        yield from self.own(about_rebooting_into(mode, board[topics.jetson]), evidence)
