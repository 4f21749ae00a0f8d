"""`apt`: ordinary packages. It simulates first, and never moves what is pinned."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from jetprov.errors import JetprovError
from jetprov.facts.packages import DpkgSurvey, PackageSurvey, PinSurvey
from jetprov.findings import Finding
from jetprov.jetson import apt, apt_guard, known_faults, packages, version_change
from jetprov.jetson.apt import Offers, Transaction
from jetprov.jetson.packages import Package
from jetprov.jetson.versions import l4t_of_package
from jetprov.modules.build_context import BuildContext
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation, Sources
from jetprov.modules.packages._apt_arguments import AptArguments
from jetprov.modules.packages._declared import declared_versions
from jetprov.modules.util.apt_runner import (
    QUERY_SECONDS,
    await_dpkg,
    exactly,
    patiently,
    simulation,
    update_lists,
    with_locks,
)
from jetprov.modules.util.lockout_checks import ACCESS_PACKAGES
from jetprov.remote.content import Content
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Outcome, Query, Stat
from jetprov.remote.steps import Run, Step, Watched

_LOG = "/var/lib/jetprov/apt.log"
_DOWNLOADS = "/var/cache/jetprov/debs"
_NOTHING = Transaction({}, [], {})
_WITHOUT_PINS = ("--ignore-hold", "-o", "Dir::Etc::PreferencesParts=/nonexistent")
# Neither half takes along packages that have come to depend on the new ones: dpkg refuses to by itself.
_UNDO = r"""
former=$1 new=$2
await_locks || exit
dpkg --force-confdef --force-confold --configure -a </dev/null
others=$([ -z "$former" ] || apt-get install --simulate --no-install-recommends $former |
    awk '$1 == "Remv" || ($1 == "Inst" && $3 ~ /^\[/) { print $2 }' |
    grep -vxF "$(printf '%s\n' $former $new | cut -d= -f1)")
if [ -n "$others" ]; then
    echo "going back would also replace or remove:" $others >&2
    exit 1
fi
[ -z "$former" ] || patiently apt-get install -q --yes --allow-downgrades --allow-change-held-packages \
    --no-install-recommends -oDpkg::Options::=--force-confdef -oDpkg::Options::=--force-confold \
    $former || exit
# To dpkg, a bare name is ambiguous once the package is there for two architectures.
native=$(dpkg --print-architecture)
new=$(for name in $new; do
    dpkg-query -s "$name:$native" >/dev/null 2>&1 && echo "$name:$native" || echo "$name"
done)
[ -z "$new" ] || patiently dpkg --remove --force-remove-reinstreq $new
"""
_VERSIONS = r"""
dpkg-query -W -f='${Package} ${Architecture} ${db:Status-Status} ${Version}\n' | awk -v names="$*" '
    $3 != "not-installed" && $3 != "config-files" { version[$1] = version[$1 ":" $2] = $4 }
    END { count = split(names, name, " "); for (n = 1; n <= count; n++) print name[n], version[name[n]] }'
"""


@dataclass(frozen=True)
class _State:
    words: Sequence[str]
    planned: Transaction = _NOTHING
    held: Collection[str] = ()
    former_offers: Offers | None = None
    # Why apt has no plan.
    trouble: JetprovError | None = None


class Apt(Module[AptArguments, _State]):
    """Installs, upgrades and removes packages, and refuses a transaction that would move a pin."""

    name = "apt"
    aliases = ("package",)
    Arguments = AptArguments

    def __init__(self, arguments: AptArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._sources = sources

    @property
    def _deb(self) -> str:
        deb = self.arguments.deb or ""
        return f"{_DOWNLOADS}/{Content.of(deb).sha256[:16]}.deb" if deb.startswith("http") else deb

    def preparation(self, situation: Situation) -> Sequence[Step]:
        wanted = self.arguments
        steps: list[Step] = [await_dpkg(wanted.lock_timeout)]
        if wanted.update_cache or wanted.cache_valid_time:
            retries, valid = wanted.update_cache_retries, wanted.cache_valid_time
            steps.append(update_lists(wanted.lock_timeout, retries, situation.environment, valid))
        if wanted.clean or wanted.autoclean:
            steps.append(
                patiently(["apt-get", "clean" if wanted.clean else "autoclean"], wanted.lock_timeout)
            )
        if wanted.deb and self._deb != wanted.deb:
            from jetprov.modules.util.board_http import downloading

            steps.append(downloading(wanted.deb, self._deb, situation))
        return steps

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted = self.arguments
        listed = PackageSurvey(board, [packages.CORE, *(re.split("[:=]", spec)[0] for spec in wanted.name)])
        is_qualified = any(":" in _name_of(spec) for spec in wanted.name)
        native = board.ask(Query(["dpkg", "--print-architecture"])) if is_qualified else None
        dpkg, pin_files = DpkgSurvey(board), PinSurvey(board)
        if wanted.deb and board.get(Stat(self._deb, follow=True)) is None:
            if self._deb != wanted.deb:
                return _State(
                    ["install", self._deb], trouble=JetprovError("the package is not downloaded yet")
                )
            raise MissingPrerequisite(f"{wanted.deb} does not exist", "Put it there first, with 'copy'.")
        installed = listed.installed()
        own = "|".join(["all", "native", *(native.value.answer("dpkg").split() if native else ())])
        specs = [re.sub(rf"^([^=]*):(?:{own})(?==|$)", r"\1", spec) for spec in wanted.name]
        if not (words := self._words(specs, installed, listed.leftovers())):
            return _State(words)
        outcome = board.get(simulation(words))
        # Where a pin is what leaves apt without a plan, the plan without pins names the packages.
        attempt = outcome if outcome.ok else board.get(simulation([*_WITHOUT_PINS, *words]))
        planned = apt.parse_simulation(attempt.stdout) if attempt.ok else _NOTHING
        release = packages.release_of(installed)
        refusal = apt_guard.refusal(planned, pin_files.files(), release)
        if planned.touched and release and not refusal:
            refusal = apt_guard.against_declaration(planned, declared_versions(self._sources), release)
            refusal = refusal or apt_guard.desktop_driver(planned, list(map(_name_of, specs)))
        if refusal:
            raise refusal
        if not outcome.ok:
            return _State(words, trouble=_trouble(outcome))
        if broken := dpkg.broken():
            raise version_change.unhealthy(broken)
        former = Query(["apt-cache", *apt.READ_ONLY, "madison", *planned.replaced], QUERY_SECONDS)
        offers = apt.parse_offers(board.get(former).answer("apt-cache")) if planned.replaced else None
        return _State(words, planned, dpkg.held(), offers)

    def diff(self, state: _State, situation: Situation) -> Change:
        wanted, planned = self.arguments, state.planned
        allowed = {
            "--allow-downgrades": wanted.allow_downgrade,
            "--allow-change-held-packages": wanted.allow_change_held_packages,
            "--allow-unauthenticated": wanted.allow_unauthenticated,
        }
        flags = [flag for flag, given in allowed.items() if given or wanted.force]
        options = [f"-oDpkg::Options::=--{option}" for option in wanted.dpkg_options.split(",") if option]
        argv = ["apt-get", *state.words, "-q", "--yes", "-oDpkg::Use-Pty=0", *flags, *options]
        step = patiently(argv, wanted.lock_timeout, _LOG, situation.environment)
        if state.trouble and self._deb.startswith(_DOWNLOADS):
            return Change(steps=[step], undo=[], message=state.trouble.message, needs_procuring=True)
        if state.trouble and (wanted.update_cache or wanted.cache_valid_time):
            # A plan has only the old lists. An apply has the new ones, and fails in `procure`.
            message = "apt's present lists cannot satisfy this; the update may"
            return Change(steps=[step], undo=[], message=message, needs_procuring=True)
        if state.trouble:
            raise state.trouble
        if not planned.touched:
            return Change()
        held = [name for name in planned.touched if name in state.held]
        if held and "--allow-change-held-packages" not in flags:
            message = f"this would change held packages: {', '.join(held)}"
            raise JetprovError(message, "Set allow_change_held_packages: true.")
        if planned.downgrades and "--allow-downgrades" not in flags:
            raise JetprovError("this would downgrade a package", "Set allow_downgrade: true.")
        if needed := sorted(ACCESS_PACKAGES.intersection(planned.remove).difference(wanted.name)):
            message = f"this would also remove {', '.join(needed)}, which jetprov needs to get in again"
            raise JetprovError(message, "If that is meant, name it in a task with 'state: absent'.")
        before = {name: planned.replaced.get(name, "absent") for name in planned.touched}
        after = {name: planned.install.get(name, "absent") for name in planned.touched}
        change = Change(
            before, after, [step], if_not_undoable=self._why_no_undo(state), resolved=planned.install
        )
        if not change.if_not_undoable:
            lists = [" ".join(exactly(planned.replaced)), " ".join(planned.new)]
            undo = with_locks(_UNDO, lists, wanted.lock_timeout, "putting the packages back", _LOG)
            change = replace(change, undo=[_unless_changed_since(undo, planned)])
        if nvidias := apt_guard.of_nvidia(planned):
            message = f"apt moves packages of NVIDIA's that are not pinned: {', '.join(nvidias)}"
            finding = Finding("unpinned-bsp-moves", "warning", message, "Set jetson_l4t and jetson_packages.")
            change = replace(change, findings=[finding], makes_stale=True)
        release = l4t_of_package(planned.install.get(packages.CORE, ""))
        faults = known_faults.ahead(situation.jetson, release, planned.install)
        return replace(change, findings=[*change.findings, *faults])

    def procure(self, state: _State, workshop: BuildContext) -> None:
        if state.trouble:
            raise state.trouble

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        stdout = outcomes[-1].stdout if outcomes else ""
        return {"stdout": stdout, "stdout_lines": stdout.splitlines()}

    def _words(
        self, specs: list[str], installed: Mapping[str, Package], leftovers: Collection[str]
    ) -> list[str]:
        """What to ask of apt-get. Nothing when dpkg's list settles it, which spares a slow simulation."""
        wanted = self.arguments
        flags = ["--auto-remove"] * wanted.autoremove + ["--purge"] * wanted.purge
        if wanted.install_recommends is not None:
            flags.append(f"-oAPT::Install-Recommends={wanted.install_recommends}".lower())
        if wanted.default_release:
            flags += ["-t", wanted.default_release]
        if wanted.upgrade in ("dist", "full"):
            return ["dist-upgrade", *flags]
        if wanted.upgrade != "no" or wanted.name == ["*"]:
            return ["upgrade", "--with-new-pkgs", *flags]
        if wanted.state == "absent":
            verb = "remove"
            names = [name for spec in specs for name in _matches(spec, installed)]
            if wanted.purge:
                names += [name for name in leftovers if any(_is_named(name, spec) for spec in specs)]
        else:
            verb = "build-dep" if wanted.state == "build-dep" else "install"
            names = [self._deb] if wanted.deb else specs
            flags += ["--only-upgrade"] * wanted.only_upgrade + ["--no-remove"] * wanted.fail_on_autoremove
            if wanted.state == "present" and not wanted.deb:
                names = [spec for spec in names if "*" in _name_of(spec) or not _matches(spec, installed)]
                flags += ["--no-upgrade"] * (not any("=" in spec for spec in names))
        return [verb, *flags, *names] if names else ["autoremove", *flags] if wanted.autoremove else []

    def _why_no_undo(self, state: _State) -> str:
        planned, offers = state.planned, state.former_offers or {}
        if any(name.startswith("nvidia-l4t-") for name in planned.replaced):
            return "Move the BSP with jetson_l4t instead, which can go back within a minor release."
        if self.arguments.purge and planned.remove:
            return "Purged configuration files are gone. Leave out 'purge', or give the task an 'undo:'."
        gone = {name: old for name, old in planned.replaced.items() if old not in offers.get(name, ())}
        return f"The package sources no longer offer {', '.join(exactly(gone))}." if gone else ""


def _unless_changed_since(undo: Run, planned: Transaction) -> Watched:
    names, ends = sorted(planned.touched), (planned.replaced, planned.install)
    expected = [f"{name} {versions.get(name, '')}".strip() for name in names for versions in ends]
    return Watched(undo, "the package {}", Query(["sh", "-c", _VERSIONS, "sh", *names]), expected)


def _name_of(spec: str) -> str:
    return spec.partition("=")[0]


def _is_named(name: str, spec: str) -> bool:
    """A name with no architecture means the board's own, also where it holds a star."""
    return fnmatchcase(name, _name_of(spec)) and (":" in name) == (":" in _name_of(spec))


def _matches(spec: str, installed: Mapping[str, Package]) -> list[str]:
    version = spec.partition("=")[2] or "*"
    found = [installed[name] for name in sorted(installed) if _is_named(name, spec)]
    return [package.name for package in found if package.sound and fnmatchcase(package.version, version)]


def _trouble(outcome: Outcome) -> JetprovError:
    if "Unable to locate package" in outcome.stderr or "no installation candidate" in outcome.stderr:
        remedy = "Check the name, or set update_cache: true."
        return MissingPrerequisite(outcome.stderr.strip().replace("E: ", "").replace("\n", "; "), remedy)
    return JetprovError(outcome.summary("apt-get --simulate"))
