"""Values as plain words. Unlike `text`, this needs no rich, which a run with --json never imports."""

import json
import re
from collections.abc import Iterator, Mapping

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_HASH = re.compile(r"[0-9a-f]{64}")


def visible(value: object) -> str:
    """With an escape in place of each character that would steer a terminal, or that XML or UTF-8 refuse."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], str(value))


def changes(before: Mapping[str, object], after: Mapping[str, object], under: str = "") -> Iterator[str]:
    return (f"{name}: {old} -> {new}" for name, old, new in changed_values(before, after, under))


def changed_values(
    before: Mapping[str, object], after: Mapping[str, object], under: str = ""
) -> Iterator[tuple[str, str, str]]:
    subject = before.get("path") or before.get("unit")
    under = f"{subject} " if isinstance(subject, str) else under
    for key in {**before, **after}:
        old, new = before.get(key), after.get(key)
        if isinstance(old or {}, Mapping) and isinstance(new, Mapping):
            yield from changed_values(old if isinstance(old, Mapping) else {}, new, f"{under}{key} ")
        elif old != new:
            yield f"{under}{key}", _shown(old), _shown(new)


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_shown, value)) or "none"
    if isinstance(value, str):
        return value[:12] if _HASH.fullmatch(value) else value
    return "none" if value is None else json.dumps(value, default=str)
