"""Everyday programs that playbooks expect of a Jetson, as a layer above the base.

They are unpacked and not installed: that takes a fraction of the time, and leaves out what they depend on
only in name, such as a second `python3`.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from jetprov.lab.cache import cached_layer
from jetprov.lab.host import make_folder, run_tool, write_file

PACKAGES = (
    *("acl", "bzip2", "cron", "kmod", "locales", "lsb-release", "unzip", "xz-utils"),
    *("rsync", "libpopt0"),
    *("gpg", "gpg-agent", "gpgconf", "libassuan0", "libnpth0"),
    *("git", "libcurl3-gnutls", "libbrotli1", "libldap-2.5-0", "libnghttp2-14", "libpsl5", "librtmp1"),
    *("libsasl2-2", "libssh2-1"),
    # For python3.11, so that Ansible's apt and pip modules run too.
    *("python3-apt", "python-apt-common", "distro-info-data", "python3-packaging"),
)
_UNPACK = """
for deb in *.deb; do
    dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$1" \
        --exclude=./usr/share/doc --exclude=./usr/share/man --exclude=./usr/share/locale
done
"""


def programs_layer(base: Path) -> Path:
    return cached_layer("programs", " ".join((base.name, *PACKAGES)), partial(_build, base))


def download_packages(base: Path, names: Sequence[str], scratch: Path) -> list[Path]:
    make_folder(scratch / "lists/partial")
    settings = {
        "Dir::Etc::SourceList": base / "etc/apt/sources.list",
        "Dir::Etc::SourceParts": "/dev/null",
        "Dir::Etc::PreferencesParts": "/dev/null",
        "Dir::Etc::TrustedParts": base / "etc/apt/trusted.gpg.d",
        "Dir::State::Lists": scratch / "lists",
        "Dir::State::Status": "/dev/null",
        "Dir::Cache": scratch,
        "Acquire::Languages": "none",
        "APT::Sandbox::User": "root",
        "APT::Update::Error-Mode": "any",
    }
    apt = ["apt-get", *(f"-o{name}={value}" for name, value in settings.items())]
    run_tool(*apt, "update", doing="read the Debian mirror's list of packages")
    run_tool(*apt, "download", *names, cwd=scratch, doing="download the boards' programs")
    return sorted(scratch.glob("*.deb"))


def _build(base: Path, root: Path) -> None:
    scratch = root.parent
    download_packages(base, PACKAGES, scratch)
    # A real folder here would hide the base's link of that name.
    for name in ("bin", "sbin", "lib"):
        make_folder(root / "usr" / name)
        (root / name).symlink_to(f"usr/{name}")
    run_tool("bash", "-eo", "pipefail", "-c", _UNPACK, "bash", root, cwd=scratch, doing="unpack the programs")
    supported = (root / "usr/share/i18n/SUPPORTED").read_text().splitlines()
    write_file(root / "etc/locale.gen", "".join(f"# {line}\n" for line in supported))
