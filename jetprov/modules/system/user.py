"""`user`: an account. A password's hash travels on standard input only, and is never shown."""

import posixpath
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from jetprov.errors import JetprovError
from jetprov.facts import accounts
from jetprov.facts.accounts import Entries, GroupEntry, ShadowEntry, UserEntry
from jetprov.findings import Finding
from jetprov.modules.contract import Change, MissingPrerequisite, Module, Situation
from jetprov.modules.system._user_arguments import UserArguments
from jetprov.modules.system.group import bringing_back
from jetprov.modules.util.config_file import shell, switch, together
from jetprov.modules.util.lockout_checks import SUDO_GROUPS, lock_out, out_of_group, risking_access
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Outcome, Query, ReadText, Stat, Tree
from jetprov.remote.steps import Restore, Run, Step, Watched

_FLAGS = {
    "uid": "-u",
    "gid": "-g",
    "groups": "-G",
    "comment": "-c",
    "home": "-d",
    "shell": "-s",
    "expires": "-e",
}
_IF_THERE = '! getent passwd "$1" >/dev/null || userdel "$1"'
_UNLESS_THERE = 'name=$1; shift; getent passwd "$name" >/dev/null || useradd -M -N -o "$@" "$name"'
_MAKE_KEY = 'mkdir -p -m 700 "$(dirname "$1")" && ssh-keygen -q -N "" -f "$@" && cat "$1.pub"'
_DAY = 86400

Settings = dict[str, Any]


@dataclass(frozen=True)
class _State:
    user: UserEntry | None
    shadow: ShadowEntry | None
    groups: Sequence[GroupEntry]
    # Of the home folder that the user is to have.
    home: str
    has_home: bool
    owns_home: bool
    skeleton: Sequence[str]
    has_key: bool
    public_key: str | None
    lacks_shell: bool

    def group(self, name: str) -> GroupEntry:
        for group in self.groups:
            if name in (group.name, str(group.gid)):
                return group
        raise MissingPrerequisite(f"the board has no group '{name}'", "Add it first, with 'group'.")

    def settings(self) -> Settings:
        assert self.user
        groups = sorted(group.name for group in self.groups if self.user.name in group.members)
        known = (
            asdict(self.user) | {"groups": groups} | ({"expires": self.shadow.expires} if self.shadow else {})
        )
        return {key: known[key] for key in _FLAGS if key in known}


class User(Module[UserArguments, _State]):
    """Adds, changes or removes an account. It refuses to lock out the user that jetprov logs in as."""

    name = "user"
    Arguments = UserArguments

    def observe(self, board: Reader, situation: Situation) -> _State:
        wanted, name = self.arguments, self.arguments.name
        passwd, groups = Entries(board, "passwd", name), Entries(board, "group")
        secret = wanted.state == "absent" or any(
            value is not None for value in (wanted.password, wanted.password_lock, wanted.expires)
        )
        shadow = Entries(board, "shadow", name) if secret else None
        home = wanted.home if wanted.state == "present" else None
        own, usual = (board.ask(Stat(home or path)) for path in (f"~{name}", f"/home/{name}"))
        skeleton = board.ask(Tree("/etc/skel"))
        key = self._key_file(wanted.home or f"~{name}")
        private = board.ask(Stat(key)) if wanted.generate_ssh_key else None
        public = board.ask(ReadText(f"{key}.pub")) if private else None
        program = board.ask(Stat(wanted.shell, follow=True)) if wanted.shell else None
        user = next(map(accounts.parse_user, passwd.lines()), None)
        if user and shadow and not shadow.lines():
            raise JetprovError(f"cannot read the password of '{name}'", "Add 'become: true'.")
        return _State(
            user,
            accounts.parse_shadow(shadow.lines()[0]) if user and shadow else None,
            list(map(accounts.parse_group, groups.lines())),
            wanted.home or (user.home if user else f"/home/{name}"),
            bool(own.value if user else usual.value),
            bool(user and own.value and own.value.uid == user.uid != 0),
            sorted(skeleton.value),
            bool(private and private.value),
            public.value if public else None,
            bool(program and not (program.value and program.value.kind == "file")),
        )

    def diff(self, state: _State, situation: Situation) -> Change:
        wanted = self.arguments
        if wanted.state == "absent":
            change = together(self._removed(state, situation), name=wanted.name)
            return replace(change, result={"name": wanted.name, "state": "absent"})
        account = self._modified(state, situation) if state.user else self._added(state)
        # A workload's user needs its id, home and groups, such as video.
        risky = bool(state.user and account.steps)
        rest = (self._home(state), self._password(state, situation), self._key(state))
        change = together(account, *rest, name=wanted.name, touches_inference=risky)
        steps = [*change.steps, Run(["getent", "passwd", wanted.name])] if change.steps else []
        result = {"name": wanted.name, "state": "present", **_registered(state.user, state.public_key)}
        return replace(change, steps=steps, result=result)

    def conclude(self, outcomes: Sequence[Outcome]) -> Mapping[str, object]:
        if not outcomes or self.arguments.state == "absent":
            return {}
        key = next(
            (each.stdout for each in outcomes[:-1] if each.stdout.startswith(("ssh-", "ecdsa-"))), None
        )
        return _registered(accounts.parse_user(outcomes[-1].stdout), key)

    def _wanted(self, state: _State) -> Settings:
        wanted = self.arguments
        settings: Settings = {key: getattr(wanted, key) for key in ("uid", "comment", "home", "shell")}
        if wanted.group:
            settings["gid"] = state.group(wanted.group).gid
        if wanted.groups is not None:
            kept = state.settings()["groups"] if wanted.append and state.user else []
            settings["groups"] = sorted({*kept, *(state.group(name).name for name in wanted.groups)})
        if wanted.expires is not None:
            settings["expires"] = -1 if wanted.expires < 0 else int(wanted.expires // _DAY)
        return {key: value for key, value in settings.items() if value is not None}

    def _added(self, state: _State) -> Change:
        wanted, name, settings = self.arguments, self.arguments.name, self._wanted(state)
        namesakes = [group for group in state.groups if group.name == name]
        flags = ["-m" if wanted.create_home else "-M", *["-r"] * wanted.system]
        flags += ["-N"] * bool(namesakes and not wanted.group) + ["-o"] * (
            wanted.non_unique and "uid" in settings
        )
        # userdel takes a group of the user's name along.
        undo: list[Step] = [
            _watching_account(name, shell(_IF_THERE, name, label="userdel")),
            *map(bringing_back, namesakes),
        ]
        if wanted.create_home and not state.has_home:
            undo += _without_home(state)
        step = Run(["useradd", *flags, *_flags(settings), name])
        return Change({"state": "absent"}, {"state": "present", **settings}, [step], undo)

    def _modified(self, state: _State, situation: Situation) -> Change:
        wanted, name, found = self.arguments, self.arguments.name, state.settings()
        after = {key: value for key, value in self._wanted(state).items() if value != found[key]}
        before = {key: found[key] for key in after}
        if not after:
            return Change()
        if name == situation.login:
            _require_access(name, state, before, after)
        move = ["-m"] * (wanted.move_home and "home" in after)
        step = Run(["usermod", *move, *["-o"] * (wanted.non_unique and "uid" in after), *_flags(after), name])
        undo = Run(["usermod", *move, *["-o"] * ("uid" in after), *_flags(before), name])
        return Change(before, after, [step], [_watching_account(name, undo)])

    def _removed(self, state: _State, situation: Situation) -> Change:
        wanted, name, user = self.arguments, self.arguments.name, state.user
        if not user or not state.shadow:
            return Change()
        if name == situation.login:
            raise lock_out(name)
        # A system user's home may be a folder such as / or /bin.
        with_home = wanted.remove and state.owns_home
        undo: list[Step] = [bringing_back(group) for group in state.groups if group.name == name]
        undo += [
            _watching_account(name, shell(_UNLESS_THERE, name, *_flags(state.settings()), label="useradd"))
        ]
        undo += [*_old_password(name, state.shadow), *[Restore(user.home)] * with_home]
        step = Run(["userdel", *["-f"] * wanted.force, *["-r"] * with_home, name])
        return Change({"state": "present"}, {"state": "absent"}, [step], undo)

    def _home(self, state: _State) -> Change:
        wanted = self.arguments
        if not state.user or state.has_home or not wanted.create_home:
            return Change()
        step = Run(["mkhomedir_helper", wanted.name, "0022"])
        # A folder that is moved is taken back by usermod.
        undo = [] if wanted.move_home and state.home != state.user.home else _without_home(state)
        return Change({"home_folder": "absent"}, {"home_folder": "present"}, [step], undo)

    def _password(self, state: _State, situation: Situation) -> Change:
        wanted = self.arguments
        old = new = state.shadow.password if state.shadow else "!"
        settable = wanted.update_password == "always" or not state.user
        if wanted.password is not None and settable and wanted.password.lstrip("!") != old.lstrip("!"):
            new = wanted.password
        if wanted.password_lock:
            new = new if new.startswith("!") else f"!{new}"
        elif wanted.password_lock is False:
            # Unlocking never leaves an account with no password at all.
            new = new.lstrip("!") or new
        if new == old:
            return Change()
        before, after = ("locked" if text.startswith("!") else "set" for text in (old, new))
        step = _set_password(wanted.name, new)
        change = switch("password", before, "another" if before == after else after, step, None)
        if new.lstrip("!*") and not new.lstrip("!").startswith("$"):
            if wanted.name == situation.login:
                raise lock_out(wanted.name, "The password is not a hash. Use the filter password_hash.")
            message = f"the password of '{wanted.name}' is not a hash, so nobody can log in with it"
            finding = Finding("password-not-hashed", "warning", message, "Use the filter password_hash.")
            change = replace(change, findings=[finding])
        if wanted.name == situation.login:
            change = risking_access(change, f"this changes the password of '{wanted.name}'")
        return replace(change, undo=_old_password(wanted.name, state.shadow) if state.shadow else [])

    def _key_file(self, home: str) -> str:
        return posixpath.join(home, self.arguments.ssh_key_file or f".ssh/id_{self.arguments.ssh_key_type}")

    def _key(self, state: _State) -> Change:
        wanted, path = self.arguments, self._key_file(state.home)
        if not wanted.generate_ssh_key or state.has_key:
            return Change()
        flags = ["-t", wanted.ssh_key_type, *["-b", str(wanted.ssh_key_bits)] * bool(wanted.ssh_key_bits)]
        flags += ["-C", wanted.ssh_key_comment] if wanted.ssh_key_comment else []
        argv = ["runuser", "-u", wanted.name, "--", "sh", "-c", _MAKE_KEY, "sh", path, *flags]
        undo = [Restore(path), Restore(f"{path}.pub")]
        undo += [Restore(posixpath.dirname(path))] * (not state.has_home)
        return Change({"ssh_key": "absent"}, {"ssh_key": path}, [Run(argv, label="ssh-keygen")], undo)


def _flags(settings: Settings) -> list[str]:
    texts = {key: ",".join(value) if key == "groups" else str(value) for key, value in settings.items()}
    return [word for key, text in texts.items() for word in (_FLAGS[key], text)]


def _set_password(name: str, hashed: str) -> Run:
    return Run(["chpasswd", "--encrypted"], stdin=f"{name}:{hashed}\n")


def _old_password(name: str, old: ShadowEntry) -> list[Step]:
    """With its age, which decides when it expires."""
    steps = _set_password(name, old.password), Run(["chage", "--lastday", str(old.changed), name])
    return [Watched(step, f"the password of {name}", _fields("shadow", name, "2")) for step in steps]


def _watching_account(name: str, undo: Run) -> Watched:
    """The group's id is left out, since a task for that group changes it too."""
    return Watched(undo, f"the account {name}", _fields("passwd", name, "3,5-7"))


def _fields(database: str, name: str, numbers: str) -> Query:
    return Query(["sh", "-c", 'getent "$1" "$2" | cut -d: -f"$3"', "sh", database, name, numbers])


def _without_home(state: _State) -> list[Step]:
    """Only what came with the folder goes. If the user has put anything there since, the folder stays."""
    return [*(Restore(f"{state.home}/{name}") for name in reversed(state.skeleton)), Restore(state.home)]


def _require_access(login: str, state: _State, before: Settings, after: Settings) -> None:
    lost = SUDO_GROUPS.intersection(before.get("groups", ())).difference(after.get("groups", ()))
    if lost and login != "root":
        remedy = f"Add 'append: true', or list {min(lost)} in 'groups', or log in as another user."
        raise out_of_group(login, min(lost), remedy)
    if "shell" in after and state.lacks_shell:
        raise MissingPrerequisite(f"sshd would turn '{login}' away: {after['shell']} does not exist")
    expired = 0 <= after.get("expires", -1) * _DAY <= time.time()
    if expired or after.get("shell", "").endswith(("/nologin", "/false", "/true")):
        raise lock_out(login)


def _registered(user: UserEntry | None, public_key: str | None) -> dict[str, object]:
    result: dict[str, object] = {"ssh_public_key": public_key.strip()} if public_key else {}
    return result | asdict(user) | {"group": user.gid} if user else result
