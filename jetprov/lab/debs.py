"""Build stand-in Debian packages, and an apt repository of them."""

import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from jetprov.lab.host import make_folder, run_tool, write_file
from jetprov.lab.onboard.state import PROGRAMS

REPOSITORY = "/srv/jetson"
COMMON = "common"


@dataclass(frozen=True)
class Deb:
    """Files that start with `#!` are executable, and the others under /etc are conffiles."""

    name: str
    version: str
    archive: str = COMMON
    files: Mapping[str, str | bytes] = field(default_factory=dict)
    relations: dict[str, list[str]] = field(default_factory=dict)
    postinst: str = ""
    installed: bool = True
    preinst: str = ""

    @property
    def exactly(self) -> str:
        return f"{self.name} (= {self.version})"

    @property
    def filename(self) -> str:
        return f"pool/{self.name}_{self.version}_{architecture()}.deb"

    @property
    def control(self) -> str:
        fields = {
            "Package": self.name,
            "Version": self.version,
            "Architecture": architecture(),
            "Maintainer": "jetprov lab",
            **{kind: ", ".join(names) for kind, names in self.relations.items() if names},
            "Description": f"stand-in for {self.name}",
        }
        return "".join(f"{name}: {value}\n" for name, value in fields.items())


@cache
def architecture() -> str:
    return run_tool("dpkg", "--print-architecture", doing="read this machine's architecture").strip()


def program(module: str, **settings: object) -> str:
    """A launcher for an `onboard` module. Its package passes the settings, so an upgrade changes them."""
    return (
        "#!/usr/bin/python3.11 -ISB\n"
        "import sys\n"
        f"sys.path.insert(0, {PROGRAMS!r})\n"
        f"from onboard.{module} import main\n"
        f"sys.exit(main(sys.argv[1:], **{settings!r}))\n"
    )


def publish(root: Path, debs_by_suite: Iterable[tuple[str, Deb]]) -> None:
    """Write the repository under a board's root. Of packages with one name and version, the first counts."""
    indexes: dict[tuple[Path, str], dict[str, str]] = defaultdict(dict)
    for suite, deb in debs_by_suite:
        archive = root / REPOSITORY.lstrip("/") / deb.archive
        target = archive / deb.filename
        if not target.exists():
            _build(deb, target)
        content = target.read_bytes()
        where = (
            f"Filename: {deb.filename}\nSize: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n"
        )
        indexes[archive, suite].setdefault(deb.filename, deb.control + where)
    for (archive, suite), stanzas in indexes.items():
        write_index(archive / "dists" / suite, "\n".join(stanzas.values()).encode())


def _is_script(content: str | bytes) -> bool:
    return isinstance(content, str) and content.startswith("#!")


def _build(deb: Deb, target: Path) -> None:
    make_folder(target.parent)
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, "tree")
        for path, text in deb.files.items():
            write_file(tree / path.lstrip("/"), text, 0o755 if _is_script(text) else 0o644)
        write_file(tree / "DEBIAN/control", deb.control)
        conffiles = [p for p, text in deb.files.items() if p.startswith("/etc/") and not _is_script(text)]
        if conffiles:
            write_file(tree / "DEBIAN/conffiles", "".join(f"{path}\n" for path in conffiles))
        if deb.preinst:
            write_file(tree / "DEBIAN/preinst", f"#!/bin/sh\nset -e\n{deb.preinst}\n", 0o755)
        if deb.postinst:
            script = f'#!/bin/sh\nset -e\n[ "$1" = configure ] || exit 0\n{deb.postinst}\n'
            write_file(tree / "DEBIAN/postinst", script, 0o755)
        run_tool("dpkg-deb", "--root-owner-group", "-Znone", "-b", tree, target, doing=f"build {deb.name}")


def write_index(suite: Path, packages: bytes, origin: str = "Nvidia", label: str = "L4T") -> None:
    index = f"main/binary-{architecture()}/Packages"
    write_file(suite / index, packages)
    write_file(
        suite / "Release",
        f"Origin: {origin}\nLabel: {label}\nSuite: stable\nCodename: {suite.name}\n"
        f"Date: Wed, 01 Jan 2020 00:00:00 UTC\nArchitectures: {architecture()}\nComponents: main\n"
        f"SHA256:\n {hashlib.sha256(packages).hexdigest()} {len(packages)} {index}\n",
    )
