"""The apt commands that last touched some packages, from the history log and its rotated copies."""

from collections.abc import Collection

from jetprov.jetson import apt_log
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query

# The logs can be megabytes, so the board picks the entries.
_LAST_ENTRIES = rf"""
for log in $(ls -vr {apt_log.PATH}.* 2>/dev/null) {apt_log.PATH}; do
    [ ! -e "$log" ] || {{ gzip -cdf "$log"; echo; }}
done | tr -d '\000' | awk '
    BEGIN {{ RS = ""; split(ENVIRON["NAMES"], names, " ") }}
    /^Start-Date/ {{ for (i in names) if (index($0, " " names[i] ":")) {{ last[i] = NR; text[NR] = $0 }} }}
    END {{
        for (i in last) wanted[last[i]] = 1
        for (n = 1; n <= NR; n++) if (n in wanted) print text[n] "\n"
    }}'
"""


def last_transactions(reader: Reader, packages: Collection[str]) -> list[apt_log.Transaction]:
    environment = {"LC_ALL": "C", "NAMES": " ".join(packages)}
    said = reader.get(Query(["sh", "-c", _LAST_ENTRIES], environment=environment))
    return apt_log.parse_history(said.answer("reading apt's history log"))
