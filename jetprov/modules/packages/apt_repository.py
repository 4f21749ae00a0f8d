"""`apt_repository`: one line of apt's sources."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import AliasChoices, Field, field_validator

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.facts.packages import PackageSurvey, PinSurvey
from jetprov.findings import Finding
from jetprov.jetson import apt, apt_guard, apt_sources, packages, pins
from jetprov.modules.contract import Change, Module, Situation, Sources
from jetprov.modules.packages._apt_keyrings import KeyringSurvey, offered, on_keyserver
from jetprov.modules.packages._declared import declared_versions
from jetprov.modules.util.apt_runner import LockArguments, update_lists
from jetprov.modules.util.board_http import WebSurvey
from jetprov.modules.util.config_file import FolderSurvey, Line, Name, SettingsFile, SettingsSurvey, together
from jetprov.parsing.arguments import FileMode
from jetprov.redaction import without_logins
from jetprov.remote.reader import Reader
from jetprov.remote.reads import ReadText
from jetprov.remote.steps import Attributes

_FOLDER = "/etc/apt/sources.list.d"
_PPA = re.compile(r"ppa:([\w.+-]+)(?:/([\w.+-]+))?", re.ASCII)
_SOURCE = re.compile(r"deb(-src)? (\[[^\]]*\] )?(?P<address>[a-z][\w+-]*:\S+) \S+( .*)?")
_PPA_HOSTS = ("https://ppa.launchpadcontent.net/", "http://ppa.launchpad.net/")
_LAUNCHPAD = "https://api.launchpad.net/1.0/~{}/+archive/ubuntu/{}"
_KEYSERVER = "hkps://keyserver.ubuntu.com"


def _source_of(line: str) -> str:
    """Of a line that is in force or commented out."""
    return " ".join(line.strip().removeprefix("#").partition("#")[0].split()).replace(*_PPA_HOSTS[::-1])


class RepositoryArguments(LockArguments):
    repo: Line = Field(description="A line such as `deb URL SUITE main`, or `ppa:OWNER/NAME`.")
    state: Literal["present", "absent"] = Field("present", description="Whether some source list has it.")
    filename: Name | None = Field(
        None, description="A new list's name, before `.list`. By default, from the URL."
    )
    mode: FileMode = Field(0o644, description="A new list's permissions.")
    update_cache: bool = Field(
        True,
        validation_alias=AliasChoices("update_cache", "update-cache"),
        description="Run `apt-get update` after a change. If that fails, the change is undone.",
    )
    update_cache_retries: int = Field(0, ge=0, le=100, description="How often apt tries a download again.")
    update_cache_retry_max_delay: int = Field(12, description="Has no effect: apt spaces its own tries.")
    codename: Name | None = Field(None, description="A PPA's suite, instead of the board's own.")
    validate_certs: bool = Field(
        True, description="Whether certificates are checked when a PPA's key is got."
    )

    @field_validator("repo")
    @classmethod
    def _is_a_source(cls, value: str) -> str:
        if value.strip().startswith("#") or not (
            _PPA.fullmatch(value.strip()) or _SOURCE.fullmatch(_source_of(value))
        ):
            raise ValueError("write it as 'deb URL SUITE COMPONENT' or 'ppa:OWNER/NAME'")
        return value.strip()


@dataclass(frozen=True)
class _State:
    line: str
    # Where it goes if no list has it.
    own: SettingsFile
    lists: Sequence[SettingsFile]
    deb822: Sequence[SettingsFile]
    release: str | None
    pinned: bool
    key: Change


class AptRepository(Module[RepositoryArguments, _State]):
    """Adds or removes a source of packages. A pinned board refuses NVIDIA's source of another release."""

    name = "apt_repository"
    Arguments = RepositoryArguments

    def __init__(self, arguments: RepositoryArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self._sources = sources

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted, ppa = self.arguments, _PPA.fullmatch(self.arguments.repo)
        lists = FolderSurvey(board, "/etc/apt/sources.list", f"{_FOLDER}/*.list")
        deb822 = FolderSurvey(board, f"{_FOLDER}/*.sources")
        core, pin_files = PackageSurvey(board, [packages.CORE]), PinSurvey(board)
        line, stem = " ".join(wanted.repo.split()), _stem(wanted.repo)
        if ppa:
            suite = wanted.codename or _codename(board.get(ReadText("/etc/os-release")) or "")
            line, stem = (
                f"deb {_PPA_HOSTS[0]}{ppa[1]}/{ppa[2] or 'ppa'}/ubuntu {suite} main",
                f"{stem}_{suite}",
            )
        own = SettingsSurvey(board, _FOLDER, f"{wanted.filename or stem}.list").file()
        release, pinned = packages.release_of(core.installed()), pins.path_of("l4t") in pin_files.files()
        state = _State(line, own, lists.files(), deb822.files(), release, pinned, Change())
        if ppa and wanted.state == "present" and self._edits(state, situation):
            return replace(state, key=self._key_of(ppa[1], ppa[2] or "ppa", board, situation))
        return state

    def diff(self, state: _State, situation: Situation) -> Change:
        wanted, shown = self.arguments, without_logins(state.line)
        edits = self._edits(state, situation)
        change = together(state.key, *edits, repo=shown, touches_inference=False)
        if not edits:
            return replace(change, result={"repo": shown, "state": wanted.state})
        update = [update_lists(wanted.lock_timeout, wanted.update_cache_retries, situation.environment)]
        update *= wanted.update_cache
        # The update drops a removed source's lists. An undo must not depend on getting them again.
        again = [replace(step, check=False, environment={}) for step in update if wanted.state == "absent"]
        return replace(
            change,
            before={**change.before, "state": "absent" if wanted.state == "present" else "present"},
            after={**change.after, "state": wanted.state},
            steps=[*change.steps, *update],
            undo=[*(change.undo or ()), *again],
            findings=self._guard(state) if wanted.state == "present" else [],
            result={"repo": shown, "state": wanted.state},
        )

    def _edits(self, state: _State, situation: Situation) -> list[Change]:
        source = _source_of(state.line)
        having = [(file, line) for file in state.lists for line in file.lines if _source_of(line) == source]
        in_force = {file.path: file for file, line in having if not line.lstrip().startswith("#")}
        entry = apt_sources.Entry.of_line(source)
        if self.arguments.state == "absent":
            rests = [
                (file, [line for line in file.lines if _source_of(line) != source])
                for file in in_force.values()
            ]
            rests += [(file, apt_sources.removing(entry, file.lines)) for file in state.deb822]
            return [file.with_lines(rest or None, situation) for file, rest in rests if rest != file.lines]
        missing = apt_sources.missing(entry, [file.lines for file in state.deb822])
        if in_force or missing is None:
            return []
        for file in state.deb822:
            if longer := apt_sources.adding(missing, file.lines):
                return [file.with_lines(longer, situation)]
        if having:
            file, disabled = having[0]
            lines, place = file.lines, file.lines.index(disabled)
            lines[place] = disabled.strip().removeprefix("#").strip()
            return [file.with_lines(lines, situation)]
        return [
            state.own.with_lines([*state.own.lines, state.line], situation, Attributes(self.arguments.mode))
        ]

    def _guard(self, state: _State) -> list[Finding]:
        other = apt_guard.other_release(apt.parse_sources(state.line), state.release)
        if other and (state.pinned or declared_versions(self._sources).l4t not in (None, pins.UNPINNED)):
            raise JetprovError(
                f"this would add NVIDIA's packages of {other} to a board that is pinned to {state.release}",
                "Pins move through jetson_l4t and jetson_packages, with jetson_bsp_upgrade: true.",
            )
        message = f"apt is given NVIDIA's packages of {other}, and its next upgrade would move the BSP there"
        return [Finding("unpinned-bsp-moves", "warning", message, "Set jetson_l4t.")] if other else []

    def _key_of(self, owner: str, name: str, board: Reader, situation: Situation) -> Change:
        verify = self.arguments.validate_certs
        keyrings = KeyringSurvey(board)
        answer = WebSurvey(board, _LAUNCHPAD.format(owner, name), situation, verify=verify).data()
        try:
            fingerprint = str(json.loads(answer)["signing_key_fingerprint"])
        except (ValueError, KeyError, TypeError):
            fingerprint = ""
        if not re.fullmatch(r"[0-9A-F]{40}", fingerprint):
            raise UnreadableOutput("Launchpad's record of the PPA", answer.decode(errors="replace"))
        if keyrings.keyrings().has(fingerprint):
            return Change()
        data = WebSurvey(board, on_keyserver(_KEYSERVER, fingerprint), situation, verify=verify).data()
        return keyrings.keyrings().adding(offered(data, "the keyserver's answer", fingerprint))


def _stem(repo: str) -> str:
    """The name that Ansible gives, so that boards that it has set up get no second file."""
    source = _SOURCE.fullmatch(" ".join(repo.split()))
    address = re.sub(r"\w+://", "", source["address"]).rpartition("@")[2] if source else repo
    return "_".join(re.findall(r"[A-Za-z0-9]+", address))


def _codename(os_release: str) -> str:
    found = re.search(r"""^(?:VERSION|UBUNTU)_CODENAME=["']?(\w+)""", os_release, re.M)
    if not found:
        raise JetprovError("/etc/os-release names no Ubuntu release", "Give 'codename'.")
    return found[1]
