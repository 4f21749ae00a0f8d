"""Reading nvpmodel's configuration, for the stand-in."""

from typing import NamedTuple

from .state import read_text


class Setting(NamedTuple):
    param: str
    arg: str
    path: str
    value: str


class Mode(NamedTuple):
    id: int
    name: str
    settings: list[Setting]


class UndefinedParameter(ValueError):
    pass


class Conf(NamedTuple):
    modes: dict[int, Mode]
    default: int
    fan_default: str | None


def read_conf(path: str, next_kernel: bool) -> Conf:
    """Raises ValueError for a conf that nvpmodel would not take."""
    params: dict[str, dict[str, str]] = {}
    modes: dict[int, Mode] = {}
    defaults: dict[str, str] = {}
    section: dict[str, str] | Mode | None = None
    for line in read_text(path).splitlines():
        words = line.partition("#")[0].replace("<", " < ").replace(">", " ").split()
        try:
            match words, section:
                case [], _:
                    pass
                case ["<", "PARAM", *rest], _:
                    section = params.setdefault(_attributes(rest)["NAME"], {})
                case ["<", "POWER_MODEL", *rest], _:
                    section = Mode(int(_attributes(rest)["ID"]), _attributes(rest)["NAME"], [])
                    modes[section.id] = section
                case ["<", "PM_CONFIG" | "FAN_CONFIG" as kind, *rest], _:
                    defaults[kind], section = _attributes(rest)["DEFAULT"], None
                case [param, _, _], Mode() if param not in params:
                    raise UndefinedParameter(f"bad line: {line.strip()}")
                case [param, arg, value], Mode() as mode:
                    target = (next_kernel and params[param].get(f"{arg}_KNEXT")) or params[param][arg]
                    mode.settings.append(Setting(param, arg, target, value))
                case [arg, *parts], dict() as paths if parts:
                    paths[arg] = "/".join(parts)
                case _:
                    raise ValueError
        except UndefinedParameter:
            raise
        except (KeyError, ValueError):
            raise ValueError(f"bad line: {line.strip()}") from None
    if "PM_CONFIG" not in defaults or int(defaults["PM_CONFIG"]) not in modes:
        raise ValueError("no default power mode")
    return Conf(modes, int(defaults["PM_CONFIG"]), defaults.get("FAN_CONFIG"))


def _attributes(words: list[str]) -> dict[str, str]:
    return {name: value for name, _, value in (word.partition("=") for word in words)}
