"""Gets the packages of a move onto the board before anything changes.

apt runs here with sources, lists and preferences of its own, so the board's stay as they are.
"""

import posixpath
import re
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

from jetprov.errors import UnreadableOutput, excerpt
from jetprov.jetson import apt, firmware_packages, pins, version_change
from jetprov.jetson.apt import Offers, Transaction
from jetprov.jetson.version_change import Wish
from jetprov.jetson.version_change_packages import Request, space_for
from jetprov.jetson.versions import l4t_of_package, suite_of
from jetprov.modules.build_context import BuildContext
from jetprov.modules.util.apt_runner import LONGEST_SECONDS, QUERY_SECONDS, exactly, simulation
from jetprov.modules.util.file_plan import PUBLIC_FILE, PathSurvey
from jetprov.remote.content import Content
from jetprov.remote.reads import Query, Tree
from jetprov.remote.steps import Remove, Run, Write
from jetprov.remote.wrong_clock import clock_remedy

STORE = "/var/lib/jetprov/bsp"
FREE_SPACE = Query(["stat", "--file-system", "--format=%a %S", "/", "/var/lib"])

_DEBS, _APT, _SENT = (f"{STORE}/{name}" for name in ("debs", "apt", "sent"))
_LOG = f"{STORE}/download.log"
_SETTINGS = {
    "Dir::Etc::SourceList": f"{_APT}/sources.list",
    "Dir::Etc::SourceParts": f"{_APT}/sources.list.d",
    "Dir::Etc::Preferences": f"{_APT}/preferences",
    "Dir::Etc::PreferencesParts": f"{_APT}/preferences.d",
    "Dir::State::Lists": f"{_APT}/lists",
    "Dir::Cache": f"{_APT}/cache",
    "Acquire::Languages": "none",
    "Acquire::Retries": "3",
}
_PRIVATE = [word for name, value in _SETTINGS.items() for word in ("-o", f"{name}={value}")]

_FOLDERS = f"""
set -e
mkdir -p {_DEBS} {_SENT} {_APT}/lists/partial {_APT}/cache/archives/partial {_APT}/preferences.d
cd {_APT}
rm -rf sources.list.d preferences && mkdir sources.list.d && : >sources.list
"""
# The board's own sources, with NVIDIA's suite changed to the one given. They can hold passwords.
_COPY_SOURCES = rf"""
cd /etc/apt && umask 077
for file in sources.list sources.list.d/*.list sources.list.d/*.sources; do
    [ -f "$file" ] || continue
    sed -E "s/([[:space:]])(r[0-9]{{2}}\.[0-9]+|r32)([[:space:]]|$)/\1$1\3/" "$file" >"{_APT}/$file"
done
"""
_INDEX_SENT = f"""
set -e
cd {_SENT}
for deb; do
    dpkg-deb --field "./$deb"
    printf 'Filename: ./%s\\nSize: %s\\n' "$deb" "$(stat -c %s "./$deb")"
    printf 'SHA256: %s\\n\\n' "$(sha256sum <"$deb" | cut -c-64)"
done >Packages
echo 'deb [trusted=yes] copy:{_SENT} ./' >{_APT}/sources.list
"""
_OFFERS = 'names=$1; shift; apt-cache "$@" pkgnames | grep -Ex "$names" | xargs -r apt-cache "$@" madison'


def free_bytes(listing: str) -> int:
    try:
        return min(int(blocks) * int(size) for blocks, size in map(str.split, listing.splitlines()))
    except ValueError:
        raise UnreadableOutput("the free disk space", listing) from None


class Store:
    def __init__(self, workshop: BuildContext, supply: Mapping[str, Content] | None) -> None:
        """`supply` is the controller's packages by file name. With it, the board's sources are not used."""
        self._workshop = workshop
        self._reader = workshop.reader
        self._supply = supply
        # apt's unprivileged downloader may not be let into the folder.
        self._options = [*_PRIVATE, *(["-o", "APT::Sandbox::User=root"] if supply is not None else [])]
        self.complaints = self.clock_remedy = ""

    def offers(self, wish: Wish, patterns: Sequence[str]) -> Offers:
        self._workshop.doing("reading the package sources")
        self._workshop.perform([Run(["sh", "-c", _FOLDERS], label=f"making {STORE}")])
        if self._supply is None:
            suite = suite_of(release) if (release := wish.release or wish.origin) else "r0.0"
            sources = Run(["sh", "-c", _COPY_SOURCES, "sh", suite], label="copying the package sources")
        else:
            sent = self._send(self._supply, wish)
            sources = Run(["sh", "-c", _INDEX_SENT, "sh", *sent], LONGEST_SECONDS, label="indexing packages")
        # A source that is down matters only if something is then missing.
        update = Run(["apt-get", "update", "-q", *self._options], LONGEST_SECONDS, check=False, log=_LOG)
        said = self._workshop.perform([sources, update])[-1].output
        self.complaints = excerpt("\n".join(re.findall(r"^(?:E|W): .*", said, re.MULTILINE)))
        self.clock_remedy = clock_remedy(self._reader, said)
        names = "|".join(re.sub(r"[.+]", r"[\g<0>]", glob).replace("*", ".*") for glob in patterns)
        listing = self._reader.get(Query(["sh", "-c", _OFFERS, "sh", names, *self._options], QUERY_SECONDS))
        return apt.parse_offers(listing.answer("apt-cache madison"))

    def simulate(self, request: Request) -> Transaction:
        stanzas = [(name, version, pins.KEEP) for name, version in request.install.items()]
        text = Content.of(pins.preferences([*stanzas, *request.preferences]))
        self._workshop.perform([Write(f"{_APT}/preferences", text, PUBLIC_FILE)])
        words = [*exactly(request.install), *(f"{name}-" for name in request.remove)]
        flags = [*self._options, "--ignore-hold", "--no-install-recommends"]
        return apt.parse_simulation(
            self._reader.get(simulation([*flags, "install", *words])).answer("apt-get")
        )

    def depends(self, versions: Mapping[str, str]) -> firmware_packages.Depends:
        records = self._reader.get(
            Query(["apt-cache", *self._options, "show", *exactly(versions)], QUERY_SECONDS)
        )
        return firmware_packages.parse_depends(records.answer("apt-cache show"))

    def lacking(self, versions: Mapping[str, str]) -> list[str]:
        listing = self._reader.get(Query(["apt-cache", *self._options, "madison", *versions], QUERY_SECONDS))
        offers = apt.parse_offers(listing.answer("apt-cache madison"))
        return exactly({name: own for name, own in versions.items() if own not in offers.get(name, ())})

    def download(self, planned: Transaction, back: Transaction | None) -> None:
        """Also drops the packages of earlier moves."""
        known = [*exactly(planned.install), *exactly(planned.replaced)]
        records = self._reader.ask(Query(["apt-cache", *self._options, "show", *known], QUERY_SECONDS))
        present = self._reader.get(Tree(_DEBS))
        wanted = [*exactly(planned.install), *exactly(back.install if back else {})]
        try:
            needed = space_for(planned, back, apt.parse_sizes(records.value.answer("apt-cache show")))
        except KeyError:
            raise UnreadableOutput("apt's records, which lack a package", records.value.output) from None
        self._require_space(needed - sum(file.size for file in present.values()))
        stale = [name for name in present if "=".join(unquote(name).split("_")[:2]) not in wanted]
        fetch = ["apt-get", "download", "-q", *self._options, *wanted]
        self._workshop.doing("downloading packages")
        self._workshop.perform(
            [
                *(Remove(f"{_DEBS}/{name}") for name in stale),
                Run(fetch, LONGEST_SECONDS, cwd=_DEBS, label="downloading the packages", log=_LOG),
                Remove(_SENT),
                Remove(_APT),
            ]
        )

    def _send(self, supply: Mapping[str, Content], wish: Wish) -> list[str]:
        """All but the BSP packages of releases that play no part."""
        releases = (None, wish.origin, wish.release, *wish.packages.values())
        files = {
            f"{_SENT}/{name}": content
            for name, content in supply.items()
            if not name.startswith("nvidia-l4t-") or l4t_of_package(name.partition("_")[2]) in releases
        }
        seen = PathSurvey(self._reader, files=files).seen()
        writes = [
            Write(path, content, PUBLIC_FILE)
            for path, content in files.items()
            if not (found := seen[path]) or found.sha256 != content.sha256
        ]
        self._require_space(sum(write.content.size for write in writes))
        self._workshop.perform(writes)
        return [posixpath.basename(path) for path in files]

    def _require_space(self, needed: int) -> None:
        free = free_bytes(self._reader.get(FREE_SPACE).answer("stat"))
        if shortage := version_change.shortage(max(needed, 0), free):
            raise shortage
