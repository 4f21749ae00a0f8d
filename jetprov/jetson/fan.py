"""Fan profiles from L4T 34 on: nvfancontrol.conf, and what the daemon says it uses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from jetprov.errors import JetprovError, UnreadableOutput

_PROFILE = re.compile(r"^[ \t]*FAN_PROFILE[ \t]+([^\s{#]+)", re.MULTILINE)
_DEFAULT = re.compile(r"^([ \t]*FAN_DEFAULT_PROFILE[ \t]+)([^\s#]+)", re.MULTILINE)
_IN_USE = re.compile(r"^FAN\d+:FAN_PROFILE:(\S+)", re.MULTILINE)


@dataclass(frozen=True)
class FanConf:
    text: str
    profiles: Sequence[str]

    def with_default(self, profile: str) -> str:
        """For every fan, and with the rest of the file as it is."""
        return _DEFAULT.sub(lambda line: line[1] + profile, self.text)


def parse_conf(text: str) -> FanConf:
    profiles = list(dict.fromkeys(_PROFILE.findall(text)))
    if not profiles or not _DEFAULT.search(text):
        raise UnreadableOutput("nvfancontrol.conf, which needs a FAN_PROFILE and a FAN_DEFAULT_PROFILE", text)
    return FanConf(text, profiles)


def parse_query(output: str) -> list[str]:
    """The profiles in use, from `nvfancontrol -q`."""
    if not (profiles := _IN_USE.findall(output)):
        raise UnreadableOutput("nvfancontrol -q", output)
    return list(dict.fromkeys(profiles))


def find(wanted: str, profiles: Sequence[str]) -> str:
    for profile in profiles:
        if profile.casefold() == wanted.casefold():
            return profile
    raise JetprovError(
        f"this board has no fan profile '{wanted}'", f"Its profiles are: {', '.join(profiles)}."
    )
