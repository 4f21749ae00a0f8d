import re
from collections.abc import Iterator, Sequence

from jetprov.explain.contract import Explanation, Kind, Line, first, lines_with
from jetprov.explain.kinds.nvpmodel_conf import about_modes
from jetprov.facts.power import ModeState
from jetprov.findings import Finding
from jetprov.jetson import nvpmodel
from jetprov.rules.util import topics

_QUERY = r"NV Power Mode:|power mode is not set|/var/lib/nvpmodel/conf_file_path"
# A core that is missing means the conf of another module.
_NOT_THERE_YET = r"Error opening (/sys/(?!devices/system/cpu/)\S+): 2$"
_WITH_JETPROV = "jetprov does it with jetson_power_mode and --allow-reboot."


class Nvpmodel(Kind):
    name = "nvpmodel"
    title = "the output of nvpmodel"
    sign = r"^NVPM (?:VERB|WARN|ERROR):|^NV (?:Power|Fan) Mode:|^Automatically rebooting to reflect"

    def runs(self, lines: Sequence[Line]) -> Iterator[Sequence[Line]]:
        """A query names one mode."""
        start, has_mode = 0, False
        for at, line in enumerate(lines):
            if has_mode and re.search(r"NV (?:Power|Fan) Mode:|Config file:|NVPM WARN", line.text):
                yield lines[start:at]
                start, has_mode = at, False
            has_mode |= "NV Power Mode:" in line.text
        yield lines[start:]

    def explain(self, text: str, command: str) -> Explanation:
        result = Explanation({}, findings=list(_of_a_change(text)))
        modes = dict(re.findall(r"POWER_MODEL: ID=(\d{1,9}) NAME=(\S+)", text))
        # A verbose query of an old release names its own mode in this way too.
        if modes and (len(modes) > 1 or not re.search(_QUERY, text)):
            result.values["modes"] = modes
            result.shows += about_modes(modes)
        if re.search(_QUERY, text):
            _add_query(result, text)
        if "rebooting" in text:
            result.values["rebooting"] = True
            result.shows.append("The mode needs a reboot, and nvpmodel has saved it and asked for one.")
            remedy = "Check with 'nvpmodel -q --verbose' afterwards. In a container no reboot follows."
            result.findings.append(
                Finding("mode-waits-for-reboot", "info", "only the reboot makes the mode live", remedy)
            )
        if any(finding.severity == "error" for finding in result.findings):
            result.values["changed"] = False
        if not result.values:
            # Raises, with the text.
            nvpmodel.parse_query(text)
        return result


def _add_query(result: Explanation, text: str) -> None:
    saved = nvpmodel.parse_query(text)
    doubts = nvpmodel.disagreements(saved, {}) if saved and saved.settings else []
    result.readings[topics.mode] = ModeState(saved, doubts)
    result.values |= {
        "power_mode": saved and saved.name,
        "id": saved and saved.id,
        "fan": saved and saved.fan,
        "live": not doubts if saved and saved.settings else None,
    }
    if not saved:
        return
    result.shows.append(f"The saved mode is {saved.name}, with id {saved.id}.")
    if default := re.search(r"PM_CONFIG: DEFAULT=(\S+)\((\d{1,9})\)", text):
        result.values["default"] = default[1]
        result.shows.append(f"The default mode is {default[1]}, with id {default[2]}.")
    if not saved.settings:
        if "NVPM VERB" not in text:
            result.shows.append("Whether the hardware is in it shows only in 'sudo nvpmodel -q --verbose'.")
    elif not doubts:
        result.shows.append("Its cores and ceilings are live. Floors and masks differ on healthy boards too.")
    if re.search(r"Error opening \S+: 13$", text, re.MULTILINE):
        result.shows.append("The errors come of not being root, and do no harm.")


def _of_a_change(text: str) -> Iterator[Finding]:
    errors = lines_with("NVPM ERROR", text)
    if nvpmodel.REBOOT_PROMPT in text and "rebooting" not in text:
        why = "nobody could answer" if "bad input" in text else "the answer was not YES"
        mode = first(r"changing to this power mode: (\d+)", text)
        message = f"{f'mode {mode}' if mode else 'the mode'} needs a reboot, and {why}, so nothing changed"
        remedy = (
            "Nothing is staged: a later reboot keeps the old mode. YES or --force reboots at once. "
            f"{_WITH_JETPROV}"
        )
        yield Finding("mode-needs-reboot", "error", message, remedy, evidence=errors)
    elif re.search(r"Error writing \S+ to \S+_pg_mask", text):
        message = "the GPU refused another power-gating mask, which it takes only before its first use"
        remedy = f"Earlier settings of the mode may be in force. Save the mode and reboot. {_WITH_JETPROV}"
        yield Finding("mode-mask-refused", "error", message, remedy, evidence=errors)
    elif mode := first(r"request for bad power mode (-?\d+)", text):
        remedy = "Ids differ between boards. 'nvpmodel -p --verbose' lists this one's."
        yield Finding("mode-unknown", "error", f"this board has no mode {mode}", remedy, evidence=errors)
    elif "failed to set power mode" in text and (path := first(_NOT_THERE_YET, text)):
        message = f"nvpmodel failed, since {path} was not there yet"
        remedy = (
            "At boot it can run before a driver has loaded. Restart nvpmodel.service, and give it "
            "Restart=on-failure in a drop-in."
        )
        yield Finding("mode-not-set", "error", message, remedy, evidence=errors)
    elif "failed to set power mode" in text or (errors and not re.search(_QUERY, text)):
        remedy = (
            "Run it as root, and with the conf of this very module: another's names cores that are missing."
        )
        yield Finding("mode-not-set", "error", "nvpmodel failed", remedy, evidence=errors)
