"""`stat`: what is at a path."""

import re
import stat
from typing import Literal

from pydantic import AliasChoices, Field

from jetprov.argument_types import AnyPath
from jetprov.modules.contract import Change, Module, Situation
from jetprov.parsing.arguments import Arguments
from jetprov.remote.file_reads import Inode, Status
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Outcome, Query

Algorithm = Literal["md5", "sha1", "sha224", "sha256", "sha384", "sha512"]

_KINDS = {
    "isreg": stat.S_IFREG,
    "isdir": stat.S_IFDIR,
    "islnk": stat.S_IFLNK,
    "ischr": stat.S_IFCHR,
    "isblk": stat.S_IFBLK,
    "isfifo": stat.S_IFIFO,
    "issock": stat.S_IFSOCK,
}
_BITS = {"isuid": stat.S_ISUID, "isgid": stat.S_ISGID} | {
    right + who: getattr(stat, f"S_I{right}{who}".upper()) for right in "rwx" for who in ("usr", "grp", "oth")
}
_AS_THEY_ARE = {"path", "uid", "gid", "size", "dev", "nlink", "atime", "mtime", "ctime", "blocks", "checksum"}
_RIGHTS = {"readable", "writeable", "executable"}
_RENAMED = {
    "ino": "inode",
    "rdev": "device_type",
    "blksize": "block_size",
    "owner": "pw_name",
    "group": "gr_name",
    "target": "lnk_target",
    "real_path": "lnk_source",
}


class StatArguments(Arguments):
    path: AnyPath = Field(validation_alias=AliasChoices("path", "dest", "name"), description="The path.")
    follow: bool = Field(False, description="Describe what a link points to.")
    get_checksum: bool = Field(True, description="Give a file's `checksum`.")
    checksum_algorithm: Algorithm = Field(
        "sha1",
        validation_alias=AliasChoices("checksum_algorithm", "checksum", "checksum_algo"),
        description="Its kind.",
    )
    get_mime: bool = Field(
        False,
        validation_alias=AliasChoices("get_mime", "mime", "mime_type", "mime-type"),
        description="Give `mimetype` and `charset`, as the program `file` sees them.",
    )
    get_attributes: bool = Field(
        False,
        validation_alias=AliasChoices("get_attributes", "attr", "attributes"),
        description="Give `attr_flags`, as `lsattr` shows them.",
    )


def fields_of(inode: Inode) -> dict[str, object]:
    """Under Ansible's names."""
    given = inode.model_dump(exclude_none=True)
    return {
        **{_RENAMED.get(key, key): given[key] for key in given.keys() & {*_AS_THEY_ARE, *_RIGHTS, *_RENAMED}},
        **{name: stat.S_IFMT(inode.mode) == kind for name, kind in _KINDS.items()},
        **{name: bool(inode.mode & bit) for name, bit in _BITS.items()},
        "mode": f"{stat.S_IMODE(inode.mode):04o}",
    }


class StatPath(Module[StatArguments, dict[str, object]]):
    """Registers `stat`: `exists`, `isdir`, `islnk`, `mode`, `pw_name`, `size`, `checksum` and the like."""

    name = "stat"
    Arguments = StatArguments

    def observe(self, board: Reader, situation: Situation) -> dict[str, object]:
        wanted = self.arguments
        algorithm = wanted.checksum_algorithm if wanted.get_checksum else None
        inode = board.get(Status(wanted.path, wanted.follow, algorithm))
        if inode is None:
            return {"exists": False}
        fields = {"exists": True, **fields_of(inode)}
        if wanted.get_mime:
            fields |= _mime(board.get(Query(["file", "--brief", "--mime", "--", inode.path])))
        if wanted.get_attributes:
            listed = board.get(Query(["lsattr", "-d", "--", inode.path]))
            fields["attr_flags"] = listed.stdout.partition(" ")[0].replace("-", "")
        return fields

    def diff(self, state: dict[str, object], situation: Situation) -> Change:
        return Change(result={"stat": state})


def _mime(outcome: Outcome) -> dict[str, object]:
    said = re.fullmatch(r"(\S+); charset=(\S+)\n", outcome.stdout)
    return {"mimetype": said[1] if said else "unknown", "charset": said[2] if said else "unknown"}
