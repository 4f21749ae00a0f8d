"""The units and scripts that NVIDIA's packages run at each boot, as files of those packages."""

from jetprov.lab.profiles import Module, Release

NVPMODEL_LINK = "/etc/nvpmodel.conf"

_RELINK = """for word in super safety; do
    case {machine} in *$word*) wanted=yes ;; *) wanted=no ;; esac
    case $(readlink {link}) in "") continue ;; *$word*) found=yes ;; *) found=no ;; esac
    [ $wanted != $found ] || continue
    cp {link} /etc/nvpmodel_nvbackup.conf
    rm -f {link} /var/lib/nvpmodel/status
done
"""
_TURN_ON_UPGRADES = """#!/bin/sh
file=/etc/apt/apt.conf.d/20auto-upgrades
[ ! -e $file ] || sed -i '/Unattended-Upgrade/s/"0"/"1"/' $file
"""


def unit(name: str, command: str, kind: str = "oneshot", **relations: str) -> dict[str, str]:
    lines = [
        *("[Unit]", f"Description={name} service", *(f"{key}={units}" for key, units in relations.items())),
        *("", "[Service]", f"Type={kind}", f"ExecStart={command}"),
        *("", "[Install]", "WantedBy=multi-user.target", ""),
    ]
    return {f"/etc/systemd/system/{name}.service": "\n".join(lines)}


def enable(*names: str) -> str:
    """For a postinst. An upgrade leaves the owner's choice."""
    return f'[ -n "$2" ] || systemctl --quiet enable {" ".join(names)}'


def link_if_absent(link: str, target: str) -> str:
    return f"[ -e {link} ] || ln -sf {target} {link}"


def nvpower(module: Module, release: Release, conf: str) -> dict[str, str]:
    """Later releases drop a link whose name lacks the board's variant, and the saved mode with it."""
    numbers = tuple(map(int, release.l4t.split(".")))
    relinks = numbers >= (36, 4, 3) or (35, 6, 1) <= numbers < (36,)
    relink = _RELINK.format(machine=module.compatible[0].partition("+")[2], link=NVPMODEL_LINK)
    script = f"#!/bin/sh\n{relink * relinks}{link_if_absent(NVPMODEL_LINK, conf)}\n"
    return {"/etc/systemd/nvpower.sh": script, **unit("nvpower", "/etc/systemd/nvpower.sh")}


def late_init() -> dict[str, str]:
    script = "/etc/systemd/nv-late-init.sh"
    return {script: _TURN_ON_UPGRADES, **unit("nv-late-init", script, "simple")}
