"""The secrets that this process knows, and text without them.

Whatever opens a secret calls `hide`. Reports, progress and errors call `redact`, so nothing that renders or
stores them has to. The list is the process's own, since a secret stays one whichever run opened it.
"""

import json
import re
from collections.abc import Iterable, Iterator

MASK = "********"
# Anything shorter would match by chance, and the masks would spell it out.
SHORTEST = 4
# A shorter secret is hidden only where it stands alone: the password `nvidia` leaves /opt/nvidia readable.
_ANYWHERE = 8
_WORD = r"[\w/-]"
# Beyond so many secrets, indexing a text is quicker than searching it for each.
_MOST_TRIED = 500

# A list, because other threads read it while it grows.
_secrets: list[str] = []
_known: set[str] = set()
_by_start: dict[str, list[str]] = {}
_logins: set[str] = set()
# The secrets that came from anywhere but the inventory's passwords, which every command knows.
_others: set[str] = set()


def hide(value: object, *, is_password: bool = False) -> None:
    """Makes a secret of a text, of each of its lines, and of every such value in a list or mapping."""
    for text in texts_in(value):
        if not is_password:
            _others.add(text)
        for part in (text.strip(), *map(str.strip, text.splitlines())):
            if len(part) >= SHORTEST and part not in _known:
                _known.add(part)
                for form in _quoted_forms(part):
                    _by_start.setdefault(form[:SHORTEST], []).append(form)
                    _secrets.append(form)


def know_logins(names: Iterable[str]) -> None:
    """A vault may hold a password that is also a login's name. `/home/{{ user }}` is not made from it."""
    _logins.update(names)


def hide_derived(inputs: object, result: object) -> None:
    """What was computed from a secret is one too, unless it shows the secret as it is and so gets masked."""
    if not _secrets or not isinstance(result, str | bytes | list | tuple | dict):
        return
    given = set(texts_in(inputs, with_keys=True))
    if used := {secret for text in given for secret, _ in _found(text)} - _logins:
        made = [text for text in texts_in(result) if text not in given]
        if not used <= {secret for text in made for secret, _ in _found(text)}:
            hide(made)


def hide_joined(pieces: list[str]) -> None:
    """A short secret no longer stands alone in `-p{{ password }}`, so that whole word becomes one."""
    for piece in pieces:
        if len(piece) < _ANYWHERE and piece in _known and piece not in _logins:
            hide([word for word in "".join(pieces).split() if piece in word and not holds_secret(word)])


def hide_parts(whole: str, parts: list[str]) -> None:
    """Splitting a text into words may cut a secret into several."""
    if (masked := redact(whole)) != whole:
        hide([part for part in parts if redact(part) not in masked])


def has_secrets() -> bool:
    return bool(_secrets)


def has_secrets_besides_passwords() -> bool:
    """Whether this process knows a secret that a later one, such as a rollback, may not know."""
    return bool(_others)


def holds_secret(text: str) -> bool:
    return next(_found(text), None) is not None


def redact(text: str) -> str:
    if len(_secrets) <= _MOST_TRIED and not any(map(text.__contains__, _secrets)):
        return text
    kept, position = [], 0
    # By position, so that secrets that overlap leave no part of either.
    for start, end in sorted((start, start + len(secret)) for secret, start in _found(text)):
        if start >= position:
            kept += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*kept, text[position:]]) if kept else text


def without_logins(text: str) -> str:
    """For a board's own text, whose secrets nobody has told us: URLs lose their user and password."""
    return re.sub(r"(?<=://)[^/\s]+@", "...@", text)


def forget_all() -> None:
    _secrets.clear()
    _known.clear()
    _by_start.clear()
    _logins.clear()
    _others.clear()


def texts_in(value: object, with_keys: bool = False) -> Iterator[str]:
    if isinstance(value, bytes):
        yield value.decode(errors="replace")
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)
        # A PIN such as 012345 is one number in a template, and stays as it was written in an argument.
        if (written := getattr(value, "written", None)) and written != str(value):
            yield written
    elif isinstance(value, dict | list | tuple):
        items = (value.items() if with_keys else value.values()) if isinstance(value, dict) else value
        for item in items:
            yield from texts_in(item, with_keys)


def _quoted_forms(text: str) -> set[str]:
    """As it is, and as messages, JSON, YAML and shells would quote it."""
    return {
        text,
        repr(text)[1:-1],
        repr(text + '"')[1:-2],
        *(json.dumps(text, ensure_ascii=escaping)[1:-1] for escaping in (True, False)),
        *(text.replace("'", quote) for quote in ("''", "'\"'\"'")),
    }


def _found(text: str) -> Iterator[tuple[str, int]]:
    candidates = _secrets
    # With a password for each host, trying them all on each line of each host's report would be quadratic.
    if len(_secrets) > min(len(text), _MOST_TRIED):
        starts = {text[index : index + SHORTEST] for index in range(len(text))}
        candidates = [secret for start in starts for secret in _by_start.get(start, ())]
    for secret in candidates:
        if secret in text:
            pattern = re.escape(secret)
            if len(secret) < _ANYWHERE:
                pattern = rf"(?:(?<!{_WORD})(?<!\w\.)|(?<=\\[nrt])){pattern}(?!{_WORD}|\.\w)"
            yield from ((secret, match.start()) for match in re.finditer(pattern, text))
