from dataclasses import asdict

from jetprov.explain.contract import Explanation, Kind, counted, first, lines_with
from jetprov.facts.power import ModeState
from jetprov.findings import Finding
from jetprov.jetson.clocks import parse_show
from jetprov.jetson.nvpmodel import SavedMode
from jetprov.rules.util import topics


class JetsonClocks(Kind):
    name = "jetson-clocks"
    title = "the output of jetson_clocks --show"
    sign = r"^SOC family:|^Online CPUs:|MinFreq=\d+ MaxFreq=|jetson_clocks\S* as a root user"
    # nvpmodel prints the mode's id on the next line.
    companions = r"^NV Power Mode:.*$(?!\n\d+$)"
    first_line = "SOC family:"

    def explain(self, text: str, command: str) -> Explanation:
        soc, machine = first(r"SOC family: *(\S+)", text), first(r"Machine:(.*)", text)
        mode = first(r"^NV Power Mode:(.*)", text)
        result = Explanation({"soc": soc, "model": machine, "power_mode": mode, "locked": None})
        result.shows += [f"{machine} ({soc})."] if machine else []
        if refusal := lines_with("as a root user", text):
            message = "jetson_clocks shows the clocks only to root"
            remedy = "Run 'sudo jetson_clocks --show'."
            result.findings.append(Finding("not-root", "warning", message, remedy, evidence=refusal))
            return result
        clocks = parse_show(text)
        result.values |= {"locked": clocks.locked, "not_locked": clocks.free, **asdict(clocks)}
        # Thor also lists its video decoder, as gpu-nvd-0.
        gpus = {name: clock for name, clock in clocks.gpus.items() if "nvd" not in name} or clocks.gpus
        cpu, gpu = (max(clock.ceiling for clock in domain.values()) for domain in (clocks.cpus, gpus))
        result.shows += [
            f"{counted(len(clocks.cpus), 'core')} at up to {cpu / 1e3:.0f} MHz, the GPU at up to "
            f"{gpu / 1e6:.0f} MHz, "
            f"the memory at up to {clocks.memory.ceiling / 1e6:.0f} MHz.",
            "The clocks are locked, until the next boot or change of mode."
            if clocks.locked
            else "The clocks follow the load.",
        ]
        result.readings = {topics.clocks: clocks} | ({topics.soc: soc} if soc else {})
        if mode:
            result.shows.append(f"The saved power mode is {mode}.")
            # The text gives no id, and with no conf no rule asks for one.
            result.readings[topics.mode] = ModeState(SavedMode(-1, mode), [])
        return result
