"""What would keep a board from booting again. The `boot` check and the audit both ask this."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from jetprov.errors import UnreadableOutput
from jetprov.findings import Finding
from jetprov.jetson import boot, fstab
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query, ReadText

# The script names whatever is absent, and the controller decides which of that matters. With the files of
# the same batch, that takes one round trip. A user who may not enter a folder knows nothing of what is in it.
_SCRIPT = r"""
set -f
is_gone() {
    [ ! -e "$1" ] || return
    above=${1%/*}
    while [ -n "$above" ] && [ ! -e "$above" ]; do above=${above%/*}; done
    [ -x "$above/" ] || [ ! -d "$above/" ]
}
cr=$(printf '\r')
[ ! -r /etc/fstab ] || while read -r source _ || [ -n "$source" ]; do
    case $source in
    (*\\*) ;;
    (/*) ! is_gone "$source" || echo "absent $source" ;;
    (UUID=* | LABEL=* | PARTUUID=* | PARTLABEL=*)
        tag=$(echo "$source" | tr -d "\"'")
        [ -e "/dev/disk/by-$(echo "${tag%%=*}" | tr A-Z a-z)/${tag#*=}" ] ||
            PATH=$PATH:/sbin findfs "$tag" >/dev/null 2>&1 || echo "absent $source" ;;
    esac
done < /etc/fstab
[ ! -r "$1" ] || while read -r key paths || [ -n "$key" ]; do
    case $key in (LINUX | INITRD | FDT | OVERLAYS) ;; (*) continue ;; esac
    IFS=", 	$cr"
    for path in ${paths%%#*}; do
        [ -s "/$path" ] || [ -s "/boot/$path" ] || { [ ! -e "/$path" ] && ! is_gone "/$path"; } ||
            echo "absent $path"
    done
    unset IFS
done < "$1"
set +f
package=/var/lib/dpkg/info/nvidia-l4t-kernel.list
echo kernel $(stat -c %i/%Y "$1.nv-update-extlinux-backup" $package 2>/dev/null)
units=/etc/systemd/system
for name in nv-l4t-bootloader-config.service nv_update_verifier.service; do
    [ ! -e $units/$name ] && [ ! -L $units/$name ] && [ ! -e /lib/systemd/system/$name ] &&
        [ ! -e /opt/nvidia/l4t-bootloader-config/$name ] || echo "installed $name"
done
set --
for link in $units/*.wants/*.service $units/*.requires/*.service; do
    name=${link##*/}
    file=$units/$name
    [ -e "$file" ] || file=$link
    [ -s "$file" ] || continue
    case $name in
    (nv-l4t-bootloader-config.service | nv_update_verifier.service) echo "enabled $name" ;;
    (*) [ "$file" = "$link" ] || set -- "$@" "$file" ;;
    esac
done
if [ $# != 0 ]; then
    for path in $(grep -hs '^Exec' "$@" | grep -oE '/(etc|opt|home|usr/local)/[^ ;"]+'); do
        [ ! -f "$path" ] || set -- "$@" "$path"
    done
    grep -qsIE '^[^#]*nvbootctrl.* (verify|mark-boot-successful)' "$@" && echo "enabled own"
fi
echo end
"""
_ROW = re.compile(r"(absent|kernel|installed|enabled) ?(.*)")
_BEFORE_A_REBOOT = "Correct extlinux.conf before the next reboot."


@dataclass(frozen=True)
class Bootability:
    # Each is a reason why the board may not come back.
    findings: list[Finding]
    # The label of the entry that will boot.
    entry: str | None = None
    # It changes whenever NVIDIA's kernel package or its script may have rewritten extlinux.conf.
    kernel_stamp: str = ""
    confirms_boots: bool = False


class BootabilitySurvey:
    def __init__(self, reader: Reader) -> None:
        self._release = reader.ask(ReadText("/etc/nv_tegra_release"))
        self._extlinux = reader.ask(ReadText(boot.EXTLINUX))
        self._fstab = reader.ask(ReadText("/etc/fstab"))
        self._found = reader.ask(Query(["sh", "-c", _SCRIPT, "sh", boot.EXTLINUX], timeout=60))

    def bootability(self) -> Bootability:
        listing = self._found.value.answer("the search for boot files")
        return judge(self._release.value, self._extlinux.value, self._fstab.value or "", listing)


def judge(release: str | None, extlinux: str | None, fstab_text: str, listing: str) -> Bootability:
    """`release` is NVIDIA's release file. Other computers read extlinux.conf by other rules."""
    *lines, last = listing.splitlines() or [""]
    rows = [_ROW.fullmatch(line) for line in lines]
    if last != "end" or not all(rows):
        raise UnreadableOutput("the list of boot files", listing)
    absent, stamps, installed, enabled = (
        {row[2] for row in rows if row and row[1] == word}
        for word in ("absent", "kernel", "installed", "enabled")
    )
    findings = list(_of_fstab(fstab_text, absent))
    if release is None and not (extlinux and any(stamps)):
        return Bootability(findings)
    label = None
    if extlinux is not None:
        label, problems = _of_entry(extlinux, absent)
        findings += problems
    unit = (
        "nv_update_verifier.service"
        if (release or "").startswith("# R32")
        else "nv-l4t-bootloader-config.service"
    )
    confirms = not enabled.isdisjoint((unit, "own"))
    if unit in installed and not confirms:
        message = f"{unit} is not enabled, so nothing tells the firmware that a boot has succeeded"
        remedy, evidence = f"Unmask and enable {unit}.", "no enabled unit runs nvbootctrl to confirm a boot"
        findings.append(Finding("boot-not-confirmed", "error", message, remedy, unit, evidence))
    return Bootability(findings, label, " ".join(stamps), confirms)


def _of_fstab(text: str, absent: Collection[str]) -> Iterator[Finding]:
    for mount in fstab.required_mounts(text):
        if mount.source in absent:
            message = (
                f"/etc/fstab mounts {mount.source} on {mount.path}, and a boot would stop since it is absent"
            )
            remedy, evidence = "Correct the line, or add the option nofail.", "the line has no nofail"
            yield Finding("fstab-stops-boot", "error", message, remedy, mount.path, evidence)


def _of_entry(text: str, absent: Collection[str]) -> tuple[str | None, list[Finding]]:
    try:
        entry = boot.parse_extlinux(text)
    except UnreadableOutput as error:
        return None, [
            Finding(
                "boot-entry-invalid", "error", error.message, _BEFORE_A_REBOOT, evidence="it has no LINUX"
            )
        ]
    findings = boot.missing_files(entry, absent)
    if (wanted := boot.default_label(text)) not in ("", entry.label):
        message = f"DEFAULT in extlinux.conf names '{wanted}', but there is no such entry"
        evidence = f"the first entry, '{entry.label}', boots in its place"
        findings.append(Finding("boot-entry-invalid", "error", message, _BEFORE_A_REBOOT, evidence=evidence))
    return entry.label, findings
