"""A root file system in memory for a group of threads.

Linux keeps the root folder, the mounts and the user ids for each thread. So code that runs on these threads
uses a board's real paths, and cannot write to this machine's.
"""

import ctypes
import os
import platform
import sysconfig
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# This machine's programs that a board has too. None of them manages processes or the system.
_TOOLS = """
[ base64 basename bash cat chgrp chmod chown cmp cp cut date df diff dirname du echo env expr false find flock
getent grep gzip head id install ln ls md5sum mkdir mkfifo mktemp mv nice od printenv printf pwd python3
readlink realpath rm rmdir sed seq sh sha1sum sha256sum sort stat sync tail tar tee test timeout touch tr true
setsid truncate uniq wc whoami xargs awk
"""
_FOLDERS = """
.host .host/calls .host/proc .host/usr boot dev etc home opt proc root run srv sys tmp usr usr/bin usr/lib
usr/local usr/local/bin usr/sbin var var/lib var/log var/tmp etc/sysctl.d
"""
_PROGRAMS = {name: os.path.realpath(f"/bin/{name}") for name in _TOOLS.split()}
_LIBRARIES = [sysconfig.get_config_var("MULTIARCH"), *(path.name for path in Path("/usr/lib").glob("ld-*"))]
_LINKS = {
    **{name: f"usr/{name}" for name in ("bin", "sbin", "lib")},
    "lib64": "/.host/usr/lib64",
    "proc/self": "/.host/proc/self",
    "dev/fd": "/proc/self/fd",
    "dev/stdin": "/proc/self/fd/0",
    **{f"usr/lib/{name}": f"/.host/usr/lib/{name}" for name in _LIBRARIES},
    **{f"usr/bin/{name}": f"/.host{path}" for name, path in _PROGRAMS.items()},
}
# Folders of this machine that a board can read. This process may import from the first on any thread.
SHARED = [sysconfig.get_paths()["stdlib"]]

_NEW_MOUNTS = 0x20000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 1, 0x20, 0x1000, 0x4000, 0x40000
_SET_GROUPS, _SET_UIDS, _SET_GIDS = {"x86_64": (116, 117, 119), "aarch64": (159, 147, 149)}[
    platform.machine()
]
_SIZE = 256 << 20

_libc = ctypes.CDLL(None, use_errno=True)
_this_thread = threading.local()


def _checked(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _mount(source, target, kind="", flags=0, options=""):
    words = (os.fsencode(word) for word in (source, target, kind))
    _checked(_libc.mount(*words, ctypes.c_ulong(flags), options.encode()))


def _bind(source, target):
    _mount(source, target, flags=_BIND | _RECURSIVE)
    _mount("", target, flags=_BIND | _REMOUNT | _READ_ONLY)


# The C library's own calls would change the ids of every thread.
def set_uids(real, effective):
    _checked(_libc.syscall(_SET_UIDS, real, effective, real))


def set_gids(real, effective):
    _checked(_libc.syscall(_SET_GIDS, real, effective, real))


def set_groups(groups):
    _checked(_libc.syscall(_SET_GROUPS, len(groups), (ctypes.c_uint * len(groups))(*groups)))


class Root:
    def __init__(self):
        """Raises PermissionError without the right to mount."""
        self._first_thread = ThreadPoolExecutor(1, "board")
        self._first_thread.submit(self._enter).result()

    def call(self, function, *arguments, **options):
        """Runs a short function as the board's root."""
        if getattr(_this_thread, "root", None) is self and os.geteuid() == 0:
            return function(*arguments, **options)
        return self._first_thread.submit(function, *arguments, **options).result()

    def spawn(self, function, *arguments):
        """Runs a function as the board's root, on a thread of its own. Returns its future."""
        future = Future()

        def run():
            _this_thread.root = self
            try:
                future.set_result(function(*arguments))
            except BaseException as error:
                future.set_exception(error)

        self._first_thread.submit(threading.Thread(target=run, daemon=True).start).result()
        return future

    def set_full(self, is_full):
        def resize():
            space = os.statvfs("/")
            size = (space.f_blocks - space.f_bfree) * space.f_frsize if is_full else _SIZE
            _mount("", "/", flags=_REMOUNT, options=f"size={size}")

        self.call(resize)

    def close(self):
        """The file system goes with its last thread."""
        self._first_thread.shutdown()

    def _enter(self):
        _checked(_libc.unshare(_NEW_MOUNTS))
        _mount("", "/", flags=_RECURSIVE | _PRIVATE)
        _mount("tmpfs", "/run", "tmpfs", options=f"mode=755,size={_SIZE}")
        os.chdir("/run")
        os.umask(0o022)
        for folder in _FOLDERS.split():
            os.mkdir(folder)
        # These stay free when the disk is full.
        for folder in (".host/calls", "proc", "run"):
            _mount("tmpfs", folder, "tmpfs", options="mode=755")
        for name, target in _LINKS.items():
            os.symlink(target, name)
        os.chmod("root", 0o700)
        os.chmod("tmp", 0o1777)
        os.chmod("var/tmp", 0o1777)
        for name, minor in {"null": 3, "zero": 5, "urandom": 9}.items():
            os.mknod(f"dev/{name}", 0o20000, os.makedev(1, minor))
            os.chmod(f"dev/{name}", 0o666)
        for folder in SHARED:
            os.makedirs(f".{folder}", exist_ok=True)
            _bind(folder, f".{folder}")
        _bind("/usr", ".host/usr")
        _bind("/proc", ".host/proc")
        os.chroot(".")
        _this_thread.root = self
