"""The module behind each task: jetprov's own, or the bridge for a name such as `ns.collection.name`."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from jetprov.modules.contract import AnyModule
from jetprov.playbook.bridging import native_name


class ModuleTable(Mapping[str, type[AnyModule]]):
    """It lists only jetprov's own."""

    def __init__(self, own: Mapping[str, type[AnyModule]], inventory_folder: Path) -> None:
        self._own = own
        self._folder = inventory_folder
        self._bridged: dict[str, type[AnyModule]] = {}

    def __getitem__(self, name: str) -> type[AnyModule]:
        if name in self._own or "." not in name:
            return self._own[name]
        if name not in self._bridged:
            # Like any module's file, it is imported only when a playbook needs it.
            from jetprov.modules.bridged.module import Bridged

            fields = {
                "name": name,
                "native": self._own.get(native_name(name)),
                "inventory_folder": self._folder,
            }
            self._bridged[name] = type("Bridged", (Bridged,), fields)
        return self._bridged[name]

    def __contains__(self, name: object) -> bool:
        return name in self._own

    def __iter__(self) -> Iterator[str]:
        return iter(self._own)

    def __len__(self) -> int:
        return len(self._own)
