"""Known traps of particular power modes."""

from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson.clocks import Clocks
from jetprov.jetson.facts import JetsonFacts
from jetprov.jetson.power_conf import PowerMode

_FASTEST_GPU_WITHOUT_SUPER = 624_750_000


def about_live_mode(name: str | None, clocks: Clocks) -> Iterator[Finding]:
    ceiling = max((gpu.ceiling for gpu in clocks.gpus.values()), default=0)
    if name == "MAXN_SUPER" and 0 < ceiling <= _FASTEST_GPU_WITHOUT_SUPER:
        yield Finding(
            "super-in-name-only",
            "warning",
            f"the mode is MAXN_SUPER, but the GPU stops at {ceiling / 1e6:g} MHz",
            "The Super clocks need the board to be flashed with a -super configuration.",
        )


def about_rebooting_into(mode: PowerMode, jetson: JetsonFacts) -> Iterator[Finding]:
    caps_memory = mode.settings.get(("EMC", "MAX_FREQ"), "-1") not in ("-1", "0")
    if caps_memory and jetson.soc == "tegra234" and (jetson.l4t or "").startswith("39.2."):
        yield Finding(
            "low-emc-boot",
            "warning",
            f"{mode.name} caps the memory clock, and on L4T 39.2 an Orin can crash while it boots that way",
            "This is NVIDIA's known issue 6236259. Try it first on a board that you can reach.",
        )
