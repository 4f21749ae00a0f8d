"""The files that were changed on a board and that a move can replace. They are named, and copied first."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from jetprov.findings import Finding
from jetprov.modules.jetson.bsp._download import STORE
from jetprov.modules.jetson.bsp._version_change import Leg
from jetprov.remote.reads import SLOW_SECONDS
from jetprov.remote.steps import Run

# The folder is there whole or not at all.
_COPY = """
folder=$1
shift
[ -d "$folder" ] || { rm -rf "$folder.new" && mkdir -p "$folder.new" && chmod 700 "$folder.new" &&
    cd / && cp -aL --parents -t "$folder.new" "$@" && sync -f "$folder.new" && mv "$folder.new" "$folder"; }
"""


@dataclass(frozen=True)
class KeptFiles:
    # The MD5 of each, by its path.
    sums: Mapping[str, str]

    @property
    def folder(self) -> str:
        """Named after its contents, so that no later move replaces it."""
        return f"{STORE}/kept/{hashlib.sha256(repr(sorted(self.sums.items())).encode()).hexdigest()[:12]}"

    @property
    def steps(self) -> list[Run]:
        argv = ["sh", "-c", _COPY, "sh", self.folder, *(f".{path}" for path in self.sums)]
        return [Run(argv, SLOW_SECONDS, label="copying the changed files")] if self.sums else []

    @property
    def findings(self) -> list[Finding]:
        message = (
            f"the move can replace files that were changed on this board: {', '.join(sorted(self.sums))}"
        )
        remedy = f"The move first copies them to {self.folder}. Merge what you need from there afterwards."
        remedy += " Your device trees stay in use." * bool(self._trees)
        return [Finding("bsp-replaces-changed-files", "warning", message, remedy)] if self.sums else []

    def forward(self, leg: Leg) -> Leg:
        """With the developer kit's tree, another carrier can come up without its network or its disk."""
        return leg.model_copy(update={"kept": self.folder, "put_back": self._trees})

    def back(self, leg: Leg) -> Leg:
        return leg.model_copy(update={"kept": self.folder, "put_back": list(self.sums)})

    @property
    def _trees(self) -> list[str]:
        return [path for path in self.sums if path.endswith((".dtb", ".dtb.sig"))]
