import re
from collections.abc import Iterator, Mapping

from jetprov.explain.contract import Explanation, Kind, counted
from jetprov.jetson.power_conf import parse_conf

_HEADING = r"< ?POWER_MODEL +ID=(\d{1,9}) +NAME=(\S+?) ?>"


class NvpmodelConf(Kind):
    name = "nvpmodel-conf"
    title = "an nvpmodel.conf"
    sign = r"^< ?(?:PARAM +TYPE|POWER_MODEL +ID|PM_CONFIG +DEFAULT)="
    companions = r"^#(?! R\d+ \(release\)| KERNEL_VARIANT)"
    ends_at = r"[-=*]{3}"

    def explain(self, text: str, command: str) -> Explanation:
        # Only the headings, as grep gives them.
        headings = [re.fullmatch(_HEADING, line) for line in text.split("\n") if line and line[0] != "#"]
        if all(headings):
            listed = {found[1]: found[2] for found in headings if found}
            return Explanation({"modes": listed}, list(about_modes(listed)))
        conf = parse_conf(text)
        default = conf.modes[conf.default]
        names = {str(mode.id): mode.name for mode in conf.modes.values()}
        rebooting = [mode.name for mode in conf.modes.values() if mode.needs_reboot_from(default)]
        shows = [
            *about_modes(names),
            f"The default is {default.name}, but a mode that was saved on the board wins over it.",
            f"From the default, these need a reboot: {', '.join(rebooting)}."
            if rebooting
            else "No change from the default needs a reboot.",
        ]
        return Explanation({"modes": names, "default": default.name, "need_reboot": rebooting}, shows)


def about_modes(names: Mapping[str, str]) -> Iterator[str]:
    yield (
        f"{counted(len(names), 'mode')}: {', '.join(f'{name} ({number})' for number, name in names.items())}."
    )
    if not names.get("0", "MAXN").startswith("MAXN"):
        yield "Mode 0 is not MAXN here, so 'nvpmodel -m 0' does not mean full speed. Choose by name."
