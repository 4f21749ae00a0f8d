"""`git`: a checkout of a repository, made by the board's own git."""

import re
import shlex
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import AfterValidator, AliasChoices, Field

from jetprov.argument_types import AnyPath
from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation, Sources
from jetprov.modules.util.board_scripts import LONGEST_SECONDS
from jetprov.modules.util.controller_download import hide_login
from jetprov.parsing.arguments import Arguments, Word
from jetprov.remote.file_reads import Locate, Located
from jetprov.remote.reader import Reader
from jetprov.remote.reads import NOT_FOUND, SLOW_SECONDS, Query, Stat
from jetprov.remote.steps import Restore, Run, Step, Watched

_NO_OPTION = r"^[^-\s]\S*$"
# Files that have been added or edited since stay.
_UNCLONE = """cd "$1" 2>/dev/null && [ -d .git ] || exit 0
{ git ls-files -z; git diff -z --name-only --no-renames --diff-filter=AMT HEAD --; } |
LC_ALL=C sort -z | uniq -zu | xargs -0r rm -rf -- &&
rm -rf .git && find . -mindepth 1 -type d -empty -delete"""


def _as_url(repo: str) -> str:
    """git ignores `depth` for a plain path."""
    return f"file://{repo}" if repo.startswith("/") else repo


class GitArguments(Arguments):
    repo: Annotated[str, AfterValidator(_as_url), AfterValidator(hide_login)] = Field(
        validation_alias=AliasChoices("repo", "name"), description="Its URL, for the board."
    )
    dest: AnyPath = Field(description="The folder of the checkout.")
    version: Word = Field("HEAD", pattern=_NO_OPTION, description="A branch, a tag or a commit.")
    depth: int | None = Field(None, gt=0, description="Fetch only so many commits of a branch or tag.")
    single_branch: bool = Field(False, description="Clone only that branch.")
    remote: Word = Field("origin", pattern=_NO_OPTION, description="The remote's name.")
    refspec: Word | None = Field(None, pattern=_NO_OPTION, description="Fetch this too.")
    recursive: bool = Field(True, description="Check out the submodules too.")
    force: bool = Field(False, description="Discard changes to tracked files. The undo brings them back.")
    clone: bool = Field(True, description="When false, no new checkout is made.")
    update: bool = Field(True, description="When false, a checkout that exists is left as it is.")
    key_file: AnyPath | None = Field(None, description="On the board: the key for SSH.")
    accept_hostkey: bool = Field(False, description="Do not check the server's SSH host key.")
    accept_newhostkey: bool = Field(False, description="Accept the key of a server that is not known yet.")
    ssh_opts: str = Field("", description="More options for ssh.")


@dataclass(frozen=True)
class Version:
    commit: str
    # Its full name on the server. A commit has none.
    ref: str = ""

    @property
    def branch(self) -> str | None:
        return self.ref.removeprefix("refs/heads/") if self.ref.startswith("refs/heads/") else None


@dataclass(frozen=True)
class _Checkout:
    commit: str
    branch: str
    url: str
    modified: list[str]
    tips: dict[str, str]


@dataclass(frozen=True)
class _State:
    located: Located
    checkout: _Checkout | None
    # None when the task leaves the folder alone.
    wanted: Version | None


def version_in(listing: str, name: str) -> Version:
    """From what `git ls-remote --symref` prints."""
    refs = {}
    for line in listing.splitlines():
        if not (entry := re.fullmatch(r"(ref: )?((?(1)\S+|[0-9a-f]{40,64}))\t(\S+)", line)):
            raise UnreadableOutput("what git ls-remote printed", listing)
        refs[(entry[1] or "") + entry[3]] = entry[2]
    if name == "HEAD" and name in refs:
        return Version(refs[name], refs.get("ref: HEAD", ""))
    for ref in (f"refs/heads/{name}", f"refs/tags/{name}"):
        if ref in refs:
            return Version(refs.get(f"{ref}^{{}}", refs[ref]), ref)
    if re.fullmatch(r"[0-9a-fA-F]{4,64}", name):
        return Version(name.lower())
    raise JetprovError(f"the repository has no branch or tag '{name}'")


def _without_login(url: str) -> str:
    return re.sub(r"://[^/]*@", "://", url)


class Git(Module[GitArguments, _State]):
    """Clones a repository, or brings a checkout to a branch, tag or commit."""

    name = "git"
    Arguments = GitArguments

    def __init__(self, arguments: GitArguments, sources: Sources) -> None:
        super().__init__(arguments, sources)
        # The server is asked once, so that a push in between cannot fail the task.
        self._wanted: Version | None = None

    def _environment(self, situation: Situation) -> dict[str, str]:
        wanted = self.arguments
        options = ["-i", wanted.key_file, "-o", "IdentitiesOnly=yes"] if wanted.key_file else []
        if wanted.accept_hostkey or wanted.accept_newhostkey:
            options += ["-o", f"StrictHostKeyChecking={'no' if wanted.accept_hostkey else 'accept-new'}"]
        command = f"ssh {shlex.join(options)} {wanted.ssh_opts}"
        ssh = {"GIT_SSH_COMMAND": command} if options or wanted.ssh_opts else {}
        # With no optional locks, looking at a checkout writes nothing in it.
        quiet = {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
        return {**situation.environment, **ssh, **quiet}

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted, environment = self.arguments, self._environment(situation)
        marker, installed = board.ask(Stat(f"{wanted.dest}/.git")), board.ask(Query(["git", "--version"]))
        located = board.get(Locate(wanted.dest, follow=True, digest=False))
        if installed.value.code == NOT_FOUND:
            raise MissingPrerequisite("git is not installed", "Install it first, with the 'apt' module.")
        checkout = self._checkout(board, located.path, environment) if marker.value else None
        if not (wanted.update if checkout else wanted.clone):
            return _State(located, checkout, None)
        if not self._wanted:
            name = wanted.version
            refs = [name, f"{name}^{{}}"]
            ask = Query(
                ["git", "ls-remote", "--symref", "--", wanted.repo, *refs], environment=environment, live=True
            )
            is_commit = re.fullmatch("[0-9a-f]{40}", name)
            self._wanted = version_in("" if is_commit else board.get(ask).answer("git ls-remote"), name)
        return _State(located, checkout, self._wanted)

    def _checkout(self, board: Reader, path: str, environment: dict[str, str]) -> _Checkout:
        questions = {
            "rev-parse": ["--verify", "--quiet", "HEAD"],
            "symbolic-ref": ["--quiet", "--short", "HEAD"],
            "config": ["--get", f"remote.{self.arguments.remote}.url"],
            "status": ["--porcelain", "-z", "--untracked-files=no"],
            "show-ref": ["--heads"],
        }
        replies = {
            verb: board.ask(Query(["git", "-C", path, verb, *more], SLOW_SECONDS, environment=environment))
            for verb, more in questions.items()
        }
        commit, branch, url, status, heads = (
            reply.value.answer(f"git {verb}", (0, 1)).rstrip("\n") for verb, reply in replies.items()
        )
        # A renamed file is followed by its old name.
        changes = re.findall(r"(?:[RC].|.[RC]) ([^\0]+)\0([^\0]+)\0|.. ([^\0]+)\0", status)
        tips = {name: tip for tip, name in re.findall(r"(?m)^(\w+) refs/heads/(.+)$", heads)}
        return _Checkout(commit, branch, url, [name for names in changes for name in names if name], tips)

    def diff(self, state: _State, situation: Situation) -> Change:
        path, old, new = state.located.path, state.checkout, state.wanted
        result = {"before": old.commit if old else None, "after": old.commit if old else None}
        if new is None:
            return Change(result=result)
        if old and old.modified and not self.arguments.force:
            remedy = "Commit or discard the changes, or add 'force: true'."
            raise JetprovError(f"{path} has changes of its own, as in {old.modified[0]}", remedy)
        is_there = bool(old and old.commit.startswith(new.commit))
        after = {"path": path, "commit": old.commit if old and is_there else new.commit, "modified": 0}
        after["repo"] = _without_login(self.arguments.repo)
        before: dict[str, object] = {"path": path, "commit": None, "modified": 0, "repo": None}
        commands = _Commands(self.arguments, path, self._environment(situation), situation.timeout)
        if old is None:
            steps, undo = commands.cloning(state.located, new)
        else:
            before |= {"commit": old.commit, "modified": len(old.modified), "repo": _without_login(old.url)}
            steps, undo = commands.updating(old, None if is_there else new)
        result["after"] = str(after["commit"])
        resolved = {_without_login(self.arguments.repo): new.commit}
        # A commit that someone makes moves the branch, and the undo would drop it.
        witnesses = [f"{path}/.git/{name}" for name in ("HEAD", *([new.ref] if new.branch else ()))]
        return Change(before, after, steps, undo, witnesses=witnesses, resolved=resolved, result=result)


@dataclass(frozen=True)
class _Commands:
    wanted: GitArguments
    path: str
    environment: dict[str, str]
    timeout: float | None

    def _git(self, verb: str, *more: str) -> Run:
        argv = ["git", *(() if verb == "clone" else ("-C", self.path)), verb, *more]
        return Run(argv, self.timeout or LONGEST_SECONDS, environment=self.environment, label=f"git {verb}")

    def _depth(self, version: Version) -> list[str]:
        return [f"--depth={self.wanted.depth}"] if self.wanted.depth and version.ref else []

    def _submodules(self, *more: str) -> list[Step]:
        update = self._git("submodule", "update", "--init", "--recursive", *more)
        return [update] if self.wanted.recursive else []

    def _switch(self, commit: str, branch: str | None) -> Run:
        return self._git("checkout", "--quiet", *(("-B", branch) if branch else ("--detach",)), commit, "--")

    def _unless_work_was_added(self, undo: Run) -> Watched:
        listing = self._git("for-each-ref", "refs/heads", "refs/stash")
        return Watched(
            undo, f"the branches of {self.path}", Query(listing.argv, environment=self.environment)
        )

    def cloning(self, at: Located, new: Version) -> tuple[list[Step], list[Step]]:
        wanted = self.wanted
        options = [
            f"--origin={wanted.remote}",
            *self._depth(new),
            *["--single-branch"] * wanted.single_branch,
        ]
        options += [f"--branch={new.ref.split('/', 2)[2]}"] if new.ref else []
        steps: list[Step] = [self._git("clone", "--quiet", *options, "--", wanted.repo, self.path)]
        steps += [self._git("fetch", wanted.remote, wanted.refspec)] if wanted.refspec else []
        made = [] if at.found else [self.path, *reversed(at.missing)]
        unclone = replace(
            self._git("clone"), argv=["sh", "-c", _UNCLONE, "sh", self.path], label="removing the clone"
        )
        return [*steps, self._switch(new.commit, new.branch), *self._submodules()], [
            self._unless_work_was_added(unclone),
            *map(Restore, made),
        ]

    def updating(self, old: _Checkout, new: Version | None) -> tuple[list[Step], list[Step]]:
        wanted, remote = self.wanted, self.wanted.remote
        steps: list[Step] = []
        undo: list[Step] = []
        if len({_as_url(url).rstrip("/").removesuffix(".git") for url in (old.url, wanted.repo)}) > 1:
            steps.append(self._git("remote", "set-url" if old.url else "add", "--", remote, wanted.repo))
            back = ("set-url", "--", remote, old.url) if old.url else ("remove", remote)
            undo.append(replace(self._git("remote", *back), check=bool(old.url)))
        if old.modified:
            steps += [self._git("reset", "--quiet", "--hard"), *self._submodules("--force")]
            undo += [Restore(f"{self.path}/{name}") for name in old.modified]
        if new is None:
            return steps, undo
        tracked = f"refs/remotes/{remote}/"
        everything = [f"+refs/heads/*:{tracked}*", "+refs/tags/*:refs/tags/*"]
        refs = [f"+{new.ref}:{new.ref.replace('refs/heads/', tracked)}"] if new.ref else everything
        steps.append(self._git("fetch", *self._depth(new), remote, *refs, *filter(None, [wanted.refspec])))
        steps += [self._switch(new.commit, new.branch), *self._submodules()]
        return steps, [*self._return(old, new), *undo]

    def _return(self, old: _Checkout, new: Version) -> list[Step]:
        back = self._unless_work_was_added(self._switch(old.commit, old.branch))
        steps: list[Step] = [back, *self._submodules()] if old.commit else []
        if new.branch and new.branch != old.branch:
            ref, tip = new.ref, old.tips.get(new.branch)
            steps.append(self._git("update-ref", *((ref, tip) if tip else ("-d", ref))))
        return steps
