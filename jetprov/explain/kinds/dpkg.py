import re
from collections.abc import Iterator

from jetprov.explain.contract import Explanation, Kind, counted, first
from jetprov.explain.kinds.release_file import about_release
from jetprov.jetson import packages
from jetprov.rules.util import topics

_NAME = r"[a-z0-9][a-z0-9+._-]{1,100}"
_NVIDIA = r"(?:(?:\w{1,20}-)?nvidia-|cuda-|libnv|libcu|tensorrt|deepstream-)[a-z0-9+.-]{0,100}"
_DPKG_L = rf"[uihrp][ncHUFWti]R? +{_NAME}(?::\w+)? +(?:\d\S*|<none>)(?: .*)?"
_DPKG_QUERY = rf"({_NAME})(?::\w+)?[ \t]+(\d[\w.+~:-]*)"
_APT_LIST = rf"({_NAME})/\S+ (\S+) \w+ \[(?:installed.*|upgradable from: (\S+))\]"
_STATES = {"installed": "i", "config-files": "c", "not-installed": "n"}


class DpkgListing(Kind):
    name = "dpkg"
    title = "a listing of packages"
    sign = rf"^(?:{_DPKG_L}|{_NVIDIA}(?::\w+)?[ \t]+\d[\w.+~:-]*|{_APT_LIST}|Package: {_NVIDIA})$"
    companions = (
        rf"^(?:{_DPKG_QUERY}|{_NVIDIA})$|^Desired=Unknown|^\|[ /|]|^\+\+\+-=|^Listing\.\.\."
        r"|^(?:Package|Status|Version|Architecture|Depends|Pre-Depends|Conflicts|Replaces|Provides|Breaks): "
    )
    is_free_text = False

    def explain(self, text: str, command: str) -> Explanation:
        installed = packages.parse_installed("\n".join(_rows(text)))
        release = packages.release_of(installed)
        versions = {name: packages.version_of(one, installed) for name, one in packages.COMPONENTS.items()}
        held = [name for name, package in installed.items() if package.held]
        values = {
            "l4t": release,
            **versions,
            "held": held,
            "packages": {n: p.version for n, p in installed.items()},
        }
        bsp = len(packages.matching(installed, packages.BSP))
        shows = [f"{counted(len(installed), 'package')}, of which the BSP has {bsp}."]
        shows += [about_release(release)] if release else []
        if found := [f"{name} {version}" for name, version in versions.items() if version]:
            shows.append(f"Components: {', '.join(found)}.")
        if "Package: " in text and "Status: " not in text:
            shows.append(
                "These records have no status: they may tell what a repository has, and not the board."
            )
            return Explanation(values, shows)
        shows_holds = re.search(f"^(?:{_DPKG_L}$|Status: )", text, re.MULTILINE)
        blind_to = () if shows_holds else ("bsp-unpinned",)
        return Explanation(values, shows, readings=topics.of_packages(installed), blind_to=blind_to)


def _rows(text: str) -> Iterator[str]:
    """Each form as a row of `dpkg -l`. A name with no version is a package that is not installed."""
    for line in text.split("\n"):
        if re.fullmatch(_DPKG_L, line):
            yield re.sub(r"^(\S+ +[^ :]+):\w+", r"\1", line)
        elif row := re.fullmatch(_DPKG_QUERY, line):
            yield f"ii {row[1]} {row[2]}"
        elif row := re.fullmatch(_APT_LIST, line):
            yield f"ii {row[1]} {row[3] or row[2]}"
    for record in re.split(r"(?m)^(?=Package: )", text)[1:]:
        wanted, _, state = (first(r"^Status: (\w+ \w+ \S+)$", record) or "install ok installed").split()
        if version := first(r"^Version: (\S+)", record):
            status = ("h" if wanted == "hold" else "i") + _STATES.get(state, "F")
            yield f"{status} {first(r'^Package: (.*)', record)} {version}"
