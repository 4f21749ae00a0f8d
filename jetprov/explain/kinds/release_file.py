import re
from collections.abc import Iterator, Sequence

from jetprov.explain.contract import Explanation, Kind, Line, first
from jetprov.findings import Finding
from jetprov.jetson.bsp import Bsp
from jetprov.jetson.catalogue import JETPACK_OF_L4T
from jetprov.jetson.versions import l4t_of_release_file
from jetprov.rules.util import topics


class ReleaseFile(Kind):
    name = "nv-tegra-release"
    title = "/etc/nv_tegra_release"
    # A forum takes the # for a heading, and drops it. A bug report puts a label before it.
    sign = first_line = r"^.{0,80}\bR\d+ \(release\), REVISION:"
    companions = r"^(?:# |TARGET_USERSPACE|INSTALL_TYPE=|[0-9a-f]{40} \*/)"
    is_free_text = False

    def explain(self, text: str, command: str) -> Explanation:
        text = re.sub(r"^.*?(?=\bR\d+ \(release\))", "# ", text, count=1)
        release, board = l4t_of_release_file(text), first(r"BOARD: (\w+)", text)
        values = {"l4t": release, "jetpack": JETPACK_OF_L4T.get(release), "board": board}
        shows = [
            about_release(release),
            "The file can outlive an upgrade: 'dpkg -l nvidia-l4t-core' is surer.",
        ]
        result = Explanation(values, shows, readings={topics.l4t: release})
        # The other names stand for several SoCs each.
        if board == "t210ref":
            result.readings[topics.soc] = "tegra210"
        if signs := Bsp({}, "", release_file=text).vendor_signs:
            message = f"this is a vendor's image: {signs[0]}"
            result.findings.append(Finding("vendor-bsp", "info", message, "Take upgrades from the vendor."))
        return result

    def runs(self, lines: Sequence[Line]) -> Iterator[Sequence[Line]]:
        """A comment that stands apart from the file is somebody's heading."""
        for run in super().runs(lines):
            if re.match(self.sign, run[0].text):
                yield [line for at, line in enumerate(run) if line.number <= run[0].number + at]


def about_release(release: str) -> str:
    jetpack = JETPACK_OF_L4T.get(release)
    return f"L4T {release}, " + (
        f"which is JetPack {jetpack}." if jetpack else "a release that jetprov does not know."
    )
