"""`pip`: Python packages. What is installed decides where it can; elsewhere pip itself has to run."""

import hashlib
import json
import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import resources

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from jetprov.errors import UnreadableOutput
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.packages._pip_arguments import PipArguments
from jetprov.modules.util.apt_runner import LONGEST_SECONDS
from jetprov.redaction import without_logins
from jetprov.remote.reader import Reader, Reply
from jetprov.remote.reads import NOT_FOUND, Outcome, Query, ReadText, Resolve, Stat
from jetprov.remote.steps import Restore, Run, Step, Watched

_PROGRAM = resources.files("jetprov.modules.onboard").joinpath("pip_changes.py")
_INDEXES = {"-i": "PIP_INDEX_URL", "--index-url": "PIP_INDEX_URL", "--extra-index-url": "PIP_EXTRA_INDEX_URL"}
_ELSEWHERE = {"-t", "--target", "--prefix", "--root"}
_REGARDLESS = {
    "-U",
    "--upgrade",
    "-I",
    "--ignore-installed",
    "--force-reinstall",
    "-r",
    "--requirement",
    "-e",
}


@dataclass(frozen=True)
class _State:
    virtualenv: str | None
    has_folder: bool
    # Versions by name. None where the environment has yet to be made.
    installed: Mapping[str, str] | None
    specs: Sequence[str]
    # The version that the index would give for each name that the task leaves open.
    offered: Mapping[str, str] = field(default_factory=dict)


def parse_installed(listing: str) -> dict[str, str]:
    try:
        return {canonicalize_name(row["name"]): row["version"] for row in json.loads(listing)}
    except (ValueError, KeyError, TypeError):
        raise UnreadableOutput("pip's list of packages", listing) from None


def best_offer(wanted: Requirement, refusal: str) -> str | None:
    """None if pip names no version that fits. It will then say why when it runs."""
    listed = re.search(r"\(from versions: (.*)\)", refusal)
    versions = []
    for text in listed[1].split(", ") if listed else ():
        with suppress(ValueError):
            versions.append(Version(text))
    return next(map(str, wanted.specifier.filter(sorted(versions, reverse=True))), None)


def _plain(spec: str) -> Requirement | None:
    """A name and versions, which the list of what is installed can answer."""
    try:
        wanted = Requirement(spec)
    except InvalidRequirement:
        return None
    is_file = spec.endswith((".whl", ".zip", ".tar.gz"))
    return None if wanted.url or wanted.extras or wanted.marker or is_file else wanted


def _name_of(spec: str) -> str | None:
    """Of a requirement, of a wheel's file, or of a URL that ends in `#egg=NAME`."""
    patterns = (r"#egg=([\w.-]+)", r"(?:^|/)([\w.]+)-[^/]*\.whl\b", r"^([\w.-]+)\s*(?:$|[\[<>=!~@;(])")
    return next((canonicalize_name(found[1]) for each in patterns if (found := re.search(each, spec))), None)


class Pip(Module[PipArguments, _State]):
    """Installs or removes Python packages, in the system or in a virtual environment."""

    name = "pip"
    Arguments = PipArguments

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted = self.arguments
        folder = wanted.virtualenv and self._path(wanted.virtualenv)
        real = board.ask(Resolve(folder)) if folder else None
        found, marker = (
            board.ask(Stat(f"{folder}{end}")) if folder else None for end in ("", "/bin/activate")
        )
        file = board.ask(ReadText(self._path(wanted.requirements))) if wanted.requirements else None
        argv, environment = [*self._pip(folder), "list", "--format=json"], self._options(situation)[1]
        # pip always runs for these, so their question joins the first round trip.
        offers = self._ask_index(board, situation, folder, wanted.specs * (wanted.state == "latest"))
        listing = board.get(Query(argv, environment=environment, expand=True))
        if file and file.value is None:
            raise MissingPrerequisite(f"{wanted.requirements} does not exist on the board")
        lines = (
            re.sub(r"(^|\s)#.*", "", line).strip() for line in ((file and file.value) or "").splitlines()
        )
        specs = list(filter(None, lines)) if file else wanted.specs
        place = real.value if real else None, bool(found and found.value)
        if marker and not marker.value:
            return _State(*place, None, specs)
        if listing.code == NOT_FOUND or "No module named pip" in listing.stderr:
            raise MissingPrerequisite(
                f"the board has no {shlex.join(argv[:-2])}", "Install python3-pip first."
            )
        installed = parse_installed(listing.answer("pip list"))
        if wanted.state != "absent" and not offers:
            unmet = specs if wanted.state != "present" else map(str, self._unmet(specs, installed))
            offers = self._ask_index(board, situation, folder, unmet)
        best = {canonicalize_name(each.name): best_offer(each, reply.value.stderr) for each, reply in offers}
        return _State(*place, installed, specs, {name: version for name, version in best.items() if version})

    def _ask_index(
        self, board: Reader, situation: Situation, folder: str | None, specs: Iterable[str]
    ) -> list[tuple[Requirement, Reply[Outcome]]]:
        """Every pip lists the versions on offer when it is asked for one that cannot exist."""
        options, environment = self._options(situation)
        links = re.findall(r"(?:^|\0)(?:-f|--find-links)[=\0]([^\0]+)", "\0".join(options))
        argv = [*self._pip(folder), "download", "--no-cache-dir", "--dest=/", "--retries=0"]
        argv += [*(f"--find-links={link}" for link in links), *{"--no-index"}.intersection(options)]
        query = Query(argv, cwd=self.arguments.chdir, environment=environment, expand=True)
        return [
            (each, board.ask(replace(query, argv=[*argv, f"{each.name}<0.dev0"])))
            for each in map(_plain, specs)
            if each and not re.fullmatch(r"===?[^*,]+", str(each.specifier))
        ]

    def _unmet(self, specs: Iterable[str], installed: Mapping[str, str]) -> list[Requirement]:
        plain = filter(None, map(_plain, specs))
        return [each for each in plain if not self._is_met(each, installed.get(canonicalize_name(each.name)))]

    def diff(self, state: _State, situation: Situation) -> Change:
        wanted, installed = self.arguments, state.installed or {}
        options, environment = self._options(situation)
        flags = {option.partition("=")[0] for option in options}
        unmet = self._unmet(state.specs, installed)
        knowable = wanted.state in ("present", "absent") and all(map(_plain, state.specs))
        knowable &= not (wanted.editable or flags & (_ELSEWHERE | _REGARDLESS))
        result = {
            "name": list(map(without_logins, wanted.name)),
            "virtualenv": state.virtualenv,
            "stdout": "",
        }
        if (knowable or not state.specs) and not unmet and state.installed is not None:
            return Change(result=result)
        pip = self._pip(state.virtualenv)
        note = hashlib.sha256(repr((pip, state.specs, installed)).encode()).hexdigest()[:16]
        brings_others = wanted.state != "absent" and not flags & {"--no-deps", *_ELSEWHERE}
        named = list(filter(None, map(_name_of, state.specs))) if brings_others else None
        settings = json.dumps({"pip": pip, "note": note, "named": named})
        # Ubuntu 18.04's pip fails when told to remove what is not installed.
        specs = [each.name for each in unmet] if knowable and wanted.state == "absent" else None
        run = Run(
            ["python3", "-ISB", "-", "change", settings, *self._words(options, specs)],
            situation.timeout or LONGEST_SECONDS,
            _PROGRAM.read_text("utf-8"),
            wanted.chdir,
            environment,
            expand=True,
            label="pip",
        )
        steps: list[Step] = [run] * bool(state.specs)
        finding = [option for option in options if option not in _REGARDLESS] * (wanted.state != "absent")
        back = replace(run, argv=["python3", "-ISB", "-", "undo", settings, *finding])
        versions = Query(
            ["python3", "-ISB", "-", "show", settings], run.timeout, run.stdin, run.cwd, environment
        )
        subject = "the Python package {}" + (f" in {state.virtualenv}" if state.virtualenv else "")
        undo: list[Step] = [Watched(back, subject, replace(versions, expand=True))]
        if state.installed is None and state.virtualenv:
            steps.insert(0, replace(run, argv=self._making(state.virtualenv), stdin="", label=None))
            undo += [Restore(state.virtualenv, with_contents=True)] * (not state.has_folder)
        certain = state.installed is None or (bool(unmet) and not flags & _ELSEWHERE)
        return Change(
            {each.name: installed.get(canonicalize_name(each.name), "absent") for each in unmet},
            {
                each.name: "absent" if wanted.state == "absent" else str(each.specifier) or "present"
                for each in unmet
            },
            steps,
            None if flags & _ELSEWHERE else undo,
            if_not_undoable="What pip installs outside its own folders is in none of its lists.",
            converges=knowable,
            if_unproven="If a package is apt's, change it with the apt module.",
            resolved=state.offered,
            predictable=certain,
            results_from_running=not certain,
            result=result,
        )

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        if not outcomes:
            return {}
        stdout, stderr = map(without_logins, (outcomes[-1].stdout, outcomes[-1].stderr))
        # With --quiet, pip says nothing, and the run counts as a change.
        idle = len(outcomes) == 1 and stdout and "Successfully " not in stdout
        return {"stdout": stdout, "stdout_lines": stdout.splitlines(), "stderr": stderr, "changed": not idle}

    def _is_met(self, wanted: Requirement, version: str | None) -> bool:
        if self.arguments.state == "absent" or version is None:
            return (self.arguments.state == "absent") == (version is None)
        return not wanted.specifier or wanted.specifier.contains(version, prereleases=True)

    def _path(self, path: str) -> str:
        return path if path.startswith("~") else posixpath.join(self.arguments.chdir or "", path)

    def _pip(self, virtualenv: str | None) -> list[str]:
        if self.arguments.executable:
            return [self.arguments.executable]
        return [f"{virtualenv}/bin/python" if virtualenv else "python3", "-m", "pip"]

    def _options(self, situation: Situation) -> tuple[list[str], dict[str, str]]:
        """An index goes in the environment, since its URL may hold a password."""
        environment = {"LC_ALL": "C.UTF-8", **situation.environment, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        environment |= {"PIP_BREAK_SYSTEM_PACKAGES": "1"} if self.arguments.break_system_packages else {}
        options, words = [], iter(shlex.split(self.arguments.extra_args))
        for word in words:
            flag, _, url = word.partition("=")
            if variable := _INDEXES.get(flag):
                others = environment.get(variable, "") if flag == "--extra-index-url" else ""
                environment[variable] = f"{others} {url or next(words, '')}".strip()
            else:
                options.append(word)
        return options, environment

    def _words(self, options: Sequence[str], only: Sequence[str] | None) -> list[str]:
        wanted = self.arguments
        verbs = {
            "present": ["install"],
            "absent": ["uninstall", "--yes"],
            "latest": ["install", "--upgrade"],
            "forcereinstall": ["install", "--upgrade", "--force-reinstall"],
        }
        names = [word for spec in wanted.specs for word in (*["-e"] * wanted.editable, spec)]
        names = ["-r", wanted.requirements] if wanted.requirements else names
        return [*verbs[wanted.state], *options, *(only or names)]

    def _making(self, folder: str) -> list[str]:
        wanted = self.arguments
        flags = ["--system-site-packages"] * wanted.virtualenv_site_packages
        flags += [f"--python={wanted.virtualenv_python}"] * bool(wanted.virtualenv_python)
        return [*shlex.split(wanted.virtualenv_command), *flags, folder]
