"""`unarchive`: a tar or zip file, unpacked member by member like any other files."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import Field, model_validator

from jetprov.argument_types import AnyPath
from jetprov.errors import InputError, JetprovError
from jetprov.modules.contract import Change, MissingPrerequisite, Situation, Sources
from jetprov.modules.files._archive_members import Member, Selection, selected
from jetprov.modules.files._directory_sync import Entries, Entry, Site, ids_on
from jetprov.modules.onboard.unpacking import MOST_MEMBERS, listing
from jetprov.modules.util.board_http import Downloading, is_fetchable
from jetprov.modules.util.board_scripts import LONGEST_SECONDS, Errand, Scratch, understood
from jetprov.modules.util.controller_download import file_name, hide_login
from jetprov.modules.util.file_modes import Adjustment, settled
from jetprov.modules.util.file_plan import OwnedArguments, OwnerSurvey
from jetprov.parsing.arguments import OneOrMany, Word
from jetprov.remote.content import Content, OnBoard
from jetprov.remote.file_reads import Identity, Status, WhoAmI
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Glob, Stat
from jetprov.remote.steps import Attributes, Step, Write

# The agent keeps 4 MiB of a program's output, and a member takes about 100 bytes.
_MEMBERS_AN_ANSWER = 20_000


class UnarchiveArguments(OwnedArguments):
    src: AnyPath = Field(description="A zip file or a tar file, plain or with gzip, bzip2 or xz; or its URL.")
    dest: AnyPath = Field(description="The folder to unpack in. It must exist.")
    remote_src: bool = Field(False, description="`src` is on the board, or a URL that the board downloads.")
    copies: bool | None = Field(None, validation_alias="copy", description="The opposite of `remote_src`.")
    creates: AnyPath | None = Field(None, description="Do nothing if this path exists.")
    include: OneOrMany[Word] = Field([], description="Globs of the only members to unpack.")
    exclude: OneOrMany[Word] = Field([], description="Globs of members to leave out.")
    extra_opts: OneOrMany[Word] = Field(
        [],
        description="Of tar's and unzip's: `--strip-components`, `--exclude`, `--no-same-owner`, "
        "`--no-overwrite-dir` and `-j`.",
    )
    list_files: bool = Field(False, description="Register the members' names as `files`.")
    validate_certs: bool = Field(True, description="Check the server's certificate.")

    @property
    def is_remote(self) -> bool:
        return self.remote_src or self.copies is False

    def selection(self) -> Selection:
        return Selection.of(self.include, self.exclude, self.extra_opts)

    @model_validator(mode="after")
    def _consistent(self) -> "UnarchiveArguments":
        if is_fetchable(hide_login(self.src)) and not self.is_remote:
            raise ValueError("a URL needs 'remote_src: true'")
        self.selection()
        return self


@dataclass(frozen=True)
class _State:
    site: Site
    entries: Entries
    # Of the folders that the archive does not list.
    implied: Attributes


def _members_of(path: Path) -> list[Member]:
    return [Member.model_validate(member) for member in listing(str(path))]


class Unarchive(Downloading[UnarchiveArguments, _State | str | None]):
    """Unpacks the members that differ from what is there. None can land outside `dest`."""

    name = "unarchive"
    Arguments = UnarchiveArguments

    def __init__(self, arguments: UnarchiveArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        self.scratch = Scratch()
        self._is_url = is_fetchable(arguments.src)
        self._shown = file_name(arguments.src) if self._is_url else arguments.src
        self._members: list[Member] | None = None
        self._content: Content | None = None
        self._archive = self.download_path
        if not arguments.is_remote:
            path = sources.find("src", arguments.src, "files")
            try:
                self._members, self._content = (
                    sources.files.once(_members_of, path),
                    sources.files.content(path),
                )
                selected(self._members, arguments.selection())
            except ValueError as error:
                raise InputError(f"cannot unpack {path}: {error}", sources.origin_of("src")) from None

    def wish(self) -> Mapping[str, object]:
        return {"url": self.arguments.src, "validate_certs": self.arguments.validate_certs}

    def observe(self, board: Reader, situation: Situation) -> _State | str | None:
        """Or the reason to do nothing, or None until the archive has been downloaded."""
        wanted, self.situation = self.arguments, situation
        owners, me, dest = (
            OwnerSurvey(board, wanted),
            board.ask(WhoAmI()),
            board.ask(Stat(wanted.dest, follow=True)),
        )
        if wanted.creates and board.get(Glob(wanted.creates)):
            return f"{wanted.creates} exists"
        if not dest.value or dest.value.kind != "directory":
            remedy = "Make it first, with the 'file' module."
            raise MissingPrerequisite(f"the folder {wanted.dest} does not exist", remedy)
        if self._is_url and not self.response:
            return None
        if self._members is None:
            self._members = self._listed(board)
        try:
            members = selected(self._members, wanted.selection())
        except ValueError as error:
            raise JetprovError(f"cannot unpack {self._shown}: {error}") from None
        given = owners.attributes()
        keeps_owners = me.value.uid == 0 and wanted.selection().keeps_owners
        ids = ids_on(board, [one.owners for _, one in members.values() if one.owners and keeps_owners])
        entries = {}
        for name, (number, member) in members.items():
            own = ids.get(member.owners, Attributes()) if member.owners else Attributes()
            # The folder `dest` was there before, and gets only what the task says.
            attributes = _attributes(member, own, given, me.value) if name else given
            unpacked = OnBoard(f"{self.scratch.path}/{number}")
            content = Content(member.sha256, member.size, unpacked) if member.kind == "file" else None
            entries[name] = Entry(
                content, member.target if member.kind == "link" else None, attributes, member.mtime
            )
        site = Site(board, posixpath.normpath(wanted.dest), entries, confined=True)
        return _State(site, entries, Attributes(None, given.uid, given.gid))

    def _listed(self, board: Reader) -> list[Member]:
        if self.response:
            self.response.require_file(self.arguments.src)
        elif found := board.get(Status(self.arguments.src, follow=True)):
            self._archive = found.path
        else:
            raise MissingPrerequisite(f"{self.arguments.src} does not exist on the board")
        members: list[Member] = []
        while True:
            answer = board.get(self._errand("listing", len(members), len(members) + _MEMBERS_AN_ANSWER))
            members += (part := understood(list[Member], answer, "the archive's listing"))
            if len(part) < _MEMBERS_AN_ANSWER or len(members) > MOST_MEMBERS:
                return members

    def _errand(self, function: str, *more: object) -> Errand:
        doing = f"unpack {self._shown}"
        return Errand(f"unpacking.{function}", [self._archive, *more], doing, timeout=LONGEST_SECONDS)

    def diff(self, state: _State | str | None, situation: Situation) -> Change:
        wanted = self.arguments
        if isinstance(state, str):
            return Change(message=f"not unpacked, since {state}", result={"skipped": True})
        if state is None:
            unknown = Change(undo=[], predictable=bool(wanted.creates), results_from_running=True)
            return self.after_download(unknown)
        mends = wanted.selection().mends_folders
        change = state.site.change(state.site.placement(state.entries, state.implied, mend_folders=mends))
        result: dict[str, object] = {"dest": wanted.dest, "src": wanted.src}
        if wanted.list_files:
            result["files"] = [name + "/" * entry.is_folder for name, entry in state.entries.items() if name]
        unpacking = self._unpacking(change.steps)
        if unpacking or self._is_url:
            change = self.scratch.cleared_by(replace(change, steps=[*unpacking, *change.steps]))
        return replace(change, result=result)

    def _unpacking(self, steps: Sequence[Step]) -> list[Step]:
        sources = (step.content.source for step in steps if isinstance(step, Write))
        numbers = [int(posixpath.basename(source.path)) for source in sources if isinstance(source, OnBoard)]
        if not numbers:
            return []
        making = [] if self._is_url else [self.scratch.make]
        sending = [Write(self._archive, self._content)] if self._content else []
        return [*making, *sending, self._errand("extract", self.scratch.path, numbers).step(check=True)]


def _attributes(member: Member, own: Attributes, given: Attributes, me: Identity) -> Attributes:
    """As tar gives them: a user gets no more than the umask allows. The task's own win."""
    mode = member.mode if member.mode is None or me.uid == 0 else member.mode & 0o777 & ~me.umask
    if isinstance(given, Adjustment):
        given = settled(replace(given, mode=mode), None, is_folder=member.kind == "folder")
    return replace(own, **{"mode": mode, **{key: one for key, one in vars(given).items() if one is not None}})
