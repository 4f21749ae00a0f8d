import math
from collections.abc import Iterator

from jetprov.findings import Finding
from jetprov.jetson.power_conf import PowerMode
from jetprov.rules._readings import NotApplicable, Readings, Unread
from jetprov.rules.contract import Rule
from jetprov.rules.util import topics


class PowerModeLimited(Rule):
    """Nobody declared a power mode, and the board has one that allows more than its present one.

    Most boards leave the factory in a reduced mode: an AGX Orin at 30 W has half of its GPU. Modes are
    compared by their cores and ceilings in the board's own conf, since mode 0 is not always the fastest.
    """

    name = "power-mode-limited"
    severity = "info"
    remedy = "Set jetson_power_mode: to a faster mode if power and cooling allow, or else to this one."
    needs = (topics.mode, topics.power_conf, topics.declared)

    def judge(self, board: Readings) -> Iterator[Finding]:
        saved = board[topics.mode].saved
        if not saved or "jetson_power_mode" in (board.get(topics.declared) or {}):
            raise NotApplicable
        modes = board[topics.power_conf].modes
        if saved.id not in modes:
            raise Unread(f"the saved power mode, {saved.id}, is not in the board's conf")
        own = _reach(modes[saved.id])
        better = [
            mode
            for mode in modes.values()
            if (its := _reach(mode)) != own and all(more >= less for more, less in zip(its, own, strict=True))
        ]
        if better:
            best = max(better, key=_reach)
            yield self.finding(
                f"the power mode is {saved.name}, and {best.name} is faster",
                f"{_summary(modes[saved.id])}\n{_summary(best)}",
            )


def _reach(mode: PowerMode) -> tuple[float, float, float]:
    """The GPU's ceiling in Hz, the cores, and their ceiling in kHz."""
    cores = sum(name == "CPU_ONLINE" and value == "1" for (name, _), value in mode.settings.items())
    return _ceiling(mode, "GPU"), cores, _ceiling(mode, "CPU")


def _ceiling(mode: PowerMode, domain: str) -> float:
    caps = [
        int(value) if value.isdecimal() else math.inf
        for (name, argument), value in mode.settings.items()
        if name.startswith(domain) and argument == "MAX_FREQ"
    ]
    return max(caps, default=math.inf)


def _summary(mode: PowerMode) -> str:
    gpu, cores, cpu = _reach(mode)
    cpu_text, gpu_text = (
        "uncapped" if mhz == math.inf else f"{mhz:.0f} MHz" for mhz in (cpu / 1e3, gpu / 1e6)
    )
    return f"{mode.name}: {cores} cores, CPU {cpu_text}, GPU {gpu_text}"
