"""What only a move needs to know. It takes too long to ask at every run."""

from collections.abc import Collection

from jetprov.errors import UnreadableOutput
from jetprov.facts.bsp import NVBOOTCTRL, parse_sums
from jetprov.remote.reader import Reader
from jetprov.remote.reads import NOT_FOUND, SLOW_SECONDS, Query

# No package owns the trees in /boot/dtb. Installing nvidia-l4t-kernel-dtbs copies those of /boot over them.
IS_STOCK = r"""
packaged_name() {
    case $1 in /boot/dtb/*) set -- "${1##*/}"; echo "boot/${1#kernel_}" ;; *) echo "${1#/}" ;; esac
}
is_stock() {
    sum=$(md5sum <"$1") || return
    grep -qsxF "${sum%% *}  $(packaged_name "$1")" /var/lib/dpkg/info/*.md5sums ||
        grep -qF " $1 ${sum%% *}" /var/lib/dpkg/status
}
"""
_CHANGED_FILES = r"""
verified=$([ $# = 0 ] || dpkg --verify -- "$@")
[ $? -le 1 ] || exit
{
    printf '%s\n' "$verified" | sed -n 's|^..5[^/]*||p'
    case " $* " in *-dtbs\ *)
        for tree in /boot/dtb/*; do
            [ ! -f "/$(packaged_name "$tree")" ] || is_stock "$tree" || echo "$tree"
        done
    esac
} | while IFS= read -r path; do [ ! -f "$path" ] || md5sum "$path" || exit; done
"""


class ChangedFilesSurvey:
    def __init__(self, reader: Reader, names: Collection[str]) -> None:
        self._sums = reader.ask(
            Query(["sh", "-c", IS_STOCK + _CHANGED_FILES, "sh", *sorted(names)], SLOW_SECONDS)
        )

    def sums(self) -> dict[str, str]:
        """The MD5 of each file that these packages can replace, and that is not as they shipped it."""
        return parse_sums(self._sums.value.answer("dpkg --verify"))


class RootSlotSurvey:
    """Only root can ask."""

    def __init__(self, reader: Reader, release: str | None) -> None:
        self._on_r32 = (release or "").startswith("32.")
        words = ["is-unified-enabled"] if self._on_r32 else ["-t", "rootfs", "is-rootfs-ab-enabled"]
        self._enabled = reader.ask(Query([NVBOOTCTRL, *words], timeout=30))
        self._slots = reader.ask(Query([NVBOOTCTRL, "-t", "rootfs", "dump-slots-info"], timeout=30))

    def follows_firmware(self) -> bool:
        """Whether there are two root file systems, and new firmware would boot the other one."""
        code, slots = self._enabled.value.code, self._slots.value.output
        # The two commands answer in opposite ways.
        if self._on_r32:
            return code == 0
        if code in (1, 2) or "Current rootfs slot" in slots:
            return True
        if code in (0, NOT_FOUND) or "A/B is not enabled" in slots:
            return False
        raise UnreadableOutput("nvbootctrl, when asked about root file system A/B", slots)
