"""Records what a release stores, for the tests of this folder. As root, from the checkout:

    python -m tests.stored.record RELEASES_CHECKOUT tests/stored/RELEASE.tar.gz

That checkout needs its .venv. Its jetprov runs inside a board in memory, on a local connection.
"""

import sys
import tarfile
from pathlib import Path

from tests.memory import root
from tests.memory.lab import MemoryLab

PROJECT = Path(__file__).with_name("project")
# The board's other files belong to the tests of the day.
KEPT = ("/boot", "/etc", "/opt/app", "/var/lib", "/srv/project/.jetprov")
BEFORE = """
mkdir /opt/app/logs /var/lib/dpkg
echo one line >/opt/app/logs/app.log
echo release = 0 >/opt/app/app.conf
echo 10 >/opt/app/milliseconds
echo vm.dirty_ratio=5 >/etc/sysctl.conf
touch /var/lib/dpkg/status
"""


def record(checkout, archive):
    root.SHARED += [sys.base_prefix, checkout]
    files = {path.relative_to(PROJECT): path.read_text() for path in PROJECT.rglob("*") if path.is_file()}
    with MemoryLab("agx-orin-35.4.1") as lab, open(archive, "wb") as output:
        (board,) = lab
        for name, text in files.items():
            board.write(f"/srv/project/{name}", text)
        board.service("app", started=False)
        lab.sh(board.name, BEFORE)
        local = "-e ansible_connection=local -e ansible_python_interpreter=/usr/bin/python3"
        for words in ("apply -e release=1", "apply", "drift"):
            command = f"{checkout}/.venv/bin/jetprov {words} {local} inventory.yml site.yml"
            print(lab.sh(board.name, f"cd /srv/project && {command}").stdout)
        board.root.call(_pack, output)


def _pack(output):
    with tarfile.open("", "w:gz", output) as archive:
        for folder in KEPT:
            archive.add(folder)


if __name__ == "__main__":
    record(*sys.argv[1:])
