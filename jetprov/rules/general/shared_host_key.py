from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from jetprov.findings import Finding
from jetprov.rules._readings import Readings
from jetprov.rules.contract import FleetRule, listed
from jetprov.rules.util import topics


class SharedHostKey(FleetRule):
    """Several boards have the same SSH host key.

    Keys are made at the first boot, so clones of a booted image share them. Whoever takes one board can then
    pose as the others, and SSH cannot tell that an address leads to the wrong board. Only the boards of one
    run are compared, and two names for one board do not count.
    """

    name = "shared-host-key"
    severity = "warning"
    remedy = "On each: delete /etc/ssh/ssh_host_*, run 'ssh-keygen -A', restart ssh, and update known_hosts."
    needs = (topics.host_keys, topics.boot_id)

    def compare(self, boards: Mapping[str, Readings]) -> Iterator[tuple[Iterable[str], Finding]]:
        holders = defaultdict(list)
        for name, board in boards.items():
            for key in set(board[topics.host_keys]):
                holders[key].append(name)
        shared = defaultdict(list)
        for key, names in sorted(holders.items()):
            if len({boards[name][topics.boot_id] for name in names}) > 1:
                shared[tuple(names)].append(key)
        for group, keys in shared.items():
            yield group, self.finding(f"{listed(group)} share an SSH host key", "\n".join(keys))
