"""What must hold on a board after a fault. The board is read directly, never through jetprov."""

import json
import re
import shlex

_WATCHED = ["/boot", "/etc", "/home/nvidia/.nv", "/opt/camera", "/opt/jetprov", "/usr/local"]
_LIST_FILES = """
import hashlib, json, os, sys
files = {}
for top in sys.argv[1:]:
    for folder, folders, names in os.walk(top):
        for path in (os.path.join(folder, name) for name in folders + names):
            status = os.lstat(path)
            if os.path.islink(path):
                files[path] = f"link to {os.readlink(path)}"
            elif os.path.isfile(path):
                digest = hashlib.sha256(open(path, "rb").read()).hexdigest()[:16]
                files[path] = f"{digest} {status.st_mode:o} {status.st_uid}:{status.st_gid}"
json.dump(files, sys.stdout)
"""
_LIVE_STATE = {
    "the restart handler's work": "cmp /opt/camera/model.bin /run/camera-model 2>&1",
    "the compile handler's work": "cat /var/lib/camera-settings",
    "the library that loads": "python3.11 -ISc 'import ctypes; "
    'print(ctypes.CDLL("libdetector.so").detector_version())\' 2>&1',
    "the power mode": "nvpmodel -q",
    "the clock lock": "jetson_clocks --show | grep -E '^(GPU|EMC)'",
    "the running kernel": "uname -rv",
    "the boot firmware": "nvbootctrl dump-slots-info | grep version",
    "the packages and holds": "dpkg-query -Wf '${db:Status-Abbrev} ${Package} ${Version}\\n' | sha256sum",
}


def files_on(project):
    """Content, mode and owner by path."""
    return json.loads(project.sh(shlex.join(["python3.11", "-ISc", _LIST_FILES, *_WATCHED])))


def changes(before, after):
    """The new state of each path that differs; None where it is gone."""
    return {path: after.get(path) for path in before | after if before.get(path) != after.get(path)}


def live_state(project):
    outputs = project.sh("; printf '\\0'; ".join(_LIVE_STATE.values()), check=False).split("\0")
    return dict(zip(_LIVE_STATE, outputs, strict=True))


def torn_files(old, wanted_changes, found):
    """A path that neither state has is a temporary file; `unconverged_files` sees to those."""
    return [
        f"{path} is neither old nor new: {state}"
        for path, state in changes(old, found).items()
        if (path in old or path in wanted_changes) and state != wanted_changes.get(path, old.get(path))
    ]


def unconverged_files(old, wanted_changes, found):
    return [
        f"{path} is {state or 'missing'}, unlike after an undisturbed run"
        for path, state in changes(old | wanted_changes, found).items()
    ]


def unconverged_state(wanted, found):
    return [f"{name} is {found[name]!r}, not {wanted[name]!r}" for name in changes(wanted, found)]


def dpkg_damage(project):
    """Empty when dpkg is sound. apt refuses to work while dpkg's own journal has entries."""
    return project.sh("dpkg --audit; ls /var/lib/dpkg/updates | grep -E '^[0-9]+$'", check=False)


def reports_dpkg_damage(host):
    said = [host["message"], host["remedy"], *(json.dumps(finding) for finding in host["findings"])]
    said += [task["message"] for task in host["tasks"]]
    return bool(re.search(r"dpkg --configure|dpkg.*(interrupted|unfinished|half|unhealthy)", "\n".join(said)))
