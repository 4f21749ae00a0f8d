from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson.catalogue import JETPACK_OF_L4T
from jetprov.rules._readings import Readings
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics

# Each preview and early-access release, with the first production release after it.
_SUCCESSORS = {
    "32.4.2": "32.4.3",
    "34.0.1": "35.1.0",
    "34.1.0": "35.1.0",
    "34.1.1": "35.1.0",
    "35.3.0": "35.3.1",
    "36.0.0": "36.3.0",
    "36.2.0": "36.3.0",
    "38.1.0": "38.2.0",
    "39.0.0": "39.2.0",
}


class DeveloperPreview(Rule):
    """The board runs a developer preview or an early-access release.

    NVIDIA does not mean these for production, and puts their fixes into the next release. The previews are
    L4T 32.4.2, 34.1.x and 36.2.0. A release that jetprov does not know is taken for a production one.
    """

    name = "developer-preview"
    severity = "warning"
    remedy = "Move to a production release before you ship."
    needs = (topics.l4t,)

    def judge(self, board: Readings) -> Iterator[Finding]:
        release = board[topics.l4t]
        if successor := _SUCCESSORS.get(release):
            jetpack = f", JetPack {JETPACK_OF_L4T[release]}" if release in JETPACK_OF_L4T else ""
            yield self.finding(
                f"L4T {release} is a developer preview, not a production release",
                f"L4T {release}{jetpack}",
                remedy=f"Move to L4T {successor} (JetPack {JETPACK_OF_L4T[successor]}) or later.",
            )
