"""Prints, as JSON, every path below the folders that it is given. It runs on the boards too."""

import grp
import hashlib
import json
import os
import pwd
import re
import stat
import sys

# What the lab or either tool keeps for itself, and what holds times or random values.
NOISE = re.compile(
    r"/opt/python|/srv/jetson|/etc/(ld\.so\.cache|\.pwd\.lock|(passwd|g?shadow|group|sub[ug]id)-)"
    r"|/(var/)?tmp/(systemd-private-|ansible).*|.*/\.git/(?!HEAD$).*"
    r"|.*/(\.ansible|\.jetprov|\.cache|\.gnupg|\.sudo_as_admin_successful|__pycache__)"
)
LONGEST_TEXT = 20_000


def name_of(lookup, number):
    try:
        return lookup(number)[0]
    except KeyError:
        return number


def content_of(path, status):
    if stat.S_ISLNK(status.st_mode):
        return f" -> {os.readlink(path)}"
    if not stat.S_ISREG(status.st_mode):
        return ""
    with open(path, "rb") as file:
        data = file.read()
    if len(data) > LONGEST_TEXT or b"\0" in data:
        return f" {hashlib.sha256(data).hexdigest()}"
    return "\n" + data.decode(errors="backslashreplace")


def describe(folder):
    for entry in os.scandir(folder):
        if not NOISE.fullmatch(entry.path):
            status = entry.stat(follow_symlinks=False)
            owner = f"{name_of(pwd.getpwuid, status.st_uid)}:{name_of(grp.getgrgid, status.st_gid)}"
            yield entry.path, f"{stat.filemode(status.st_mode)} {owner}{content_of(entry.path, status)}"
            if entry.is_dir(follow_symlinks=False):
                yield from describe(entry.path)


if __name__ == "__main__":
    print(json.dumps(dict(pair for root in filter(os.path.isdir, sys.argv[1:]) for pair in describe(root))))
