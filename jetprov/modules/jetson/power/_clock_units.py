"""The units that lock the clocks after every boot and after every run of nvpmodel."""

import posixpath
from importlib import resources

from jetprov.modules.util.file_plan import PROGRAM_FILE, PUBLIC_FILE, PUBLIC_FOLDER, Placement, Seen
from jetprov.remote.content import Content
from jetprov.remote.steps import Run

SERVICE = "jetprov-clocks.service"
WATCHER = "jetprov-clocks.path"

_SCRIPT = resources.files(__package__).joinpath("clocks.sh").read_text("utf-8")
_SCRIPT_PATH = "/usr/local/sbin/jetprov-clocks"
# Boards run the installed script only to lock. These earlier ones do that as well, so they are no drift.
_EQUIVALENT_SCRIPTS = ("3832c762714d259747f54f90e03731b79476b2a0e7cf64cb172221f4d5e1ebd8",)
_UNITS = "/etc/systemd/system"

# It does not stay active, so that nvpmodel.service and the watcher can start it again. It is not ordered
# after multi-user.target, which one stuck unit can hold up for ever.
_SERVICE_TEXT = f"""\
# Written by jetprov.
[Unit]
Description=Lock the Jetson's clocks
After=nvpmodel.service
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart={_SCRIPT_PATH} lock
Environment=HOME=/root
TimeoutStartSec=120

[Install]
WantedBy=multi-user.target nvpmodel.service
"""

_WATCHER_TEXT = """\
# Written by jetprov.
[Unit]
Description=Lock the Jetson's clocks again after nvpmodel has been run by hand

[Path]
PathChanged=/var/lib/nvpmodel/status
PathChanged=/var/lib/nvpmodel/conf_file_path

[Install]
WantedBy=multi-user.target
"""

FILES = {
    _SCRIPT_PATH: (Content.of(_SCRIPT), PROGRAM_FILE),
    f"{_UNITS}/{SERVICE}": (Content.of(_SERVICE_TEXT), PUBLIC_FILE),
    f"{_UNITS}/{WATCHER}": (Content.of(_WATCHER_TEXT), PUBLIC_FILE),
}
# What `systemctl enable` would make, as plain files that the journal can put back.
LINKS = {
    f"{_UNITS}/{wanted_by}.wants/{unit}": f"{_UNITS}/{unit}"
    for wanted_by, unit in (
        ("multi-user.target", SERVICE),
        ("nvpmodel.service", SERVICE),
        ("multi-user.target", WATCHER),
    )
}

# The script travels with the step, so that these work whether or not it is installed.
LOCK = Run(["sh", "-c", _SCRIPT, "jetprov-clocks", "lock"], label="locking the clocks")
UNLOCK = Run(["sh", "-c", _SCRIPT, "jetprov-clocks", "unlock"], label="unlocking the clocks")


def install(placement: Placement, seen: Seen) -> None:
    for path, (content, attributes) in FILES.items():
        if (found := seen[path]) and found.sha256 in _EQUIVALENT_SCRIPTS:
            placement.attributes(path, attributes)
            continue
        placement.folder(posixpath.dirname(path), PUBLIC_FOLDER)
        placement.file(path, content, attributes)
    for path, target in LINKS.items():
        placement.folder(posixpath.dirname(path), PUBLIC_FOLDER)
        placement.link(path, target)


def remove(placement: Placement) -> None:
    for path in (*LINKS, *FILES):
        placement.absent(path)
