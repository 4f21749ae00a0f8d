"""A long list of packages in buckets, so that a board sends only the buckets that have changed."""

_BUCKETS = 64
_PRIME = 2**31 - 1
# Of the rows in $text, whose second word is the name. It prints the buckets' sums, and then the rows of
# those whose sums are not the ones in $3. awk's numbers are exact up to 2^53.
SEND = rf"""printf '%s\n' "$text" | LC_ALL=C awk -v known="$3" '
function sum(h, s,    i, n) {{
    n = length(s)
    for (i = 1; i <= n; i++) h = (h * 65599 + code[substr(s, i, 1)]) % {_PRIME}
    return h
}}
BEGIN {{ for (i = 1; i < 256; i++) code[sprintf("%c", i)] = i; split(known, old, ",") }}
NF {{ b = sum(0, $2) % {_BUCKETS} + 1; sums[b] = sum(sums[b], $0 "\n"); rows[b] = rows[b] $0 "\n" }}
END {{
    for (b = 1; b <= {_BUCKETS}; b++) {{ new[b] = sprintf("x%x", sums[b]); printf "%s,", new[b] }}
    print ""
    for (b = 1; b <= {_BUCKETS}; b++) if (new[b] != old[b]) printf "%s", rows[b]
}}'"""


def bucket_of(name: str) -> int:
    total = 0
    for byte in name.encode(errors="surrogateescape"):
        total = (total * 65599 + byte) % _PRIME
    return total % _BUCKETS


def are_sums(line: str) -> bool:
    return line.count(",") == _BUCKETS


def unchanged(known: str, sums: str) -> set[int]:
    pairs = zip(known.split(",")[:_BUCKETS], sums.split(","), strict=False)
    return {bucket for bucket, (old, new) in enumerate(pairs) if old == new}
