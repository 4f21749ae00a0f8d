"""Users and groups, and acting as another user."""

import contextlib
import functools
import grp
import os
import pwd
from typing import Any, Dict, Iterator, Optional

from .common import Refusal, Request, native, portable


def _user(name: str) -> Optional[pwd.struct_passwd]:
    try:
        return pwd.getpwuid(int(name)) if name.isdigit() else pwd.getpwnam(native(name))
    except KeyError:
        return None


def actor(request: Request) -> pwd.struct_passwd:
    """The account that a request is made as: the agent's own unless it names another."""
    name = request.get("user") or str(os.getuid())
    account = _user(name)
    if account is None:
        raise Refusal(f"the board has no user '{name}'")
    return account


def path_of(request: Request, key: str = "path") -> str:
    path = native(request[key])
    if path == "~" or path.startswith("~/"):
        path = actor(request).pw_dir + path[1:]
    return os.path.abspath(os.path.expanduser(path))


@functools.lru_cache(maxsize=None)
def login_environment() -> Dict[str, str]:
    """The SSH session's own environment. Under sudo, only sudo's process still has it."""
    parent = f"/proc/{os.getppid()}"
    with contextlib.suppress(OSError), open(f"{parent}/comm", "rb") as name:
        if name.read() == b"sudo\n":
            with open(f"{parent}/environ", "rb") as file:
                pairs = (os.fsdecode(pair).partition("=") for pair in file.read().split(b"\0") if pair)
                return {key: value for key, _, value in pairs}
    return dict(os.environ)


@contextlib.contextmanager
def acting_as(account: pwd.struct_passwd) -> Iterator[None]:
    if account.pw_uid == os.geteuid():
        yield
        return
    uid, gid, groups = os.geteuid(), os.getegid(), os.getgroups()
    try:
        os.initgroups(account.pw_name, account.pw_gid)
        os.setegid(account.pw_gid)
        os.seteuid(account.pw_uid)
        yield
    finally:
        os.seteuid(uid)
        os.setegid(gid)
        os.setgroups(groups)


def become(account: pwd.struct_passwd) -> None:
    """Give up root for good. For a child process, before it runs its program."""
    os.initgroups(account.pw_name, account.pw_gid)
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)


def find_user(request: Request) -> Optional[Dict[str, Any]]:
    user = _user(request["name"])
    if user is None:
        return None
    return {
        "name": portable(user.pw_name),
        "uid": user.pw_uid,
        "gid": user.pw_gid,
        "home": portable(user.pw_dir),
    }


def find_group(request: Request) -> Optional[int]:
    try:
        return grp.getgrnam(native(request["name"])).gr_gid
    except KeyError:
        return None
