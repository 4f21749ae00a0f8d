"""What makes Debian's base behave as the release's Ubuntu does, where that matters to a playbook."""

from pathlib import Path

from jetprov.lab.debs import write_index
from jetprov.lab.host import write_file

_NAMES = {"18.04": "bionic", "20.04": "focal", "22.04": "jammy", "24.04": "noble"}
_ARCHIVE = "srv/ubuntu"


def write_userland(root: Path, version: str) -> None:
    """install.sh does the rest, by the version in os-release."""
    name = _NAMES.get(version, "")
    write_file(
        root / "usr/lib/os-release",
        f'NAME="Ubuntu"\nPRETTY_NAME="Ubuntu {version} LTS (jetprov lab)"\nID=ubuntu\nID_LIKE=debian\n'
        f'VERSION_ID="{version}"\nVERSION_CODENAME={name}\n',
    )
    if name and version >= "24.04":
        write_index(root / _ARCHIVE / "dists" / name, b"", origin="Ubuntu", label="Ubuntu")
        write_file(
            root / "etc/apt/sources.list.d/ubuntu.sources",
            f"Types: deb\nURIs: copy:/{_ARCHIVE}\nSuites: {name}\nComponents: main\nTrusted: yes\n",
        )
