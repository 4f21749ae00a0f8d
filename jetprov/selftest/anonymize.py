"""Takes names, addresses and serial numbers out of what a board said."""

import re
from collections.abc import Iterable, Mapping

from jetprov.remote.reader import Reader
from jetprov.remote.reads import Query, ReadText

# These tell nothing about an owner, and stand all over a board's own files.
_STOCK_NAMES = (
    *("nvidia", "ubuntu", "jetson", "tegra", "tegra-ubuntu", "localhost", "linux", "root"),
    *("nano", "tx1", "tx2", "xavier", "orin", "thor", "agx", "nx", "gpu", "cpu", "cuda"),
    *("jetson-nano", "jetson-tx2", "jetson-xavier", "jetson-xavier-nx", "jetson-orin", "jetson-orin-nano"),
    *("jetson-agx-orin", "agx-orin", "agx-xavier", "orin-nano", "orin-nx", "xavier-nx"),
)
_SERIALS = (
    "/sys/firmware/devicetree/base/serial-number",
    "/sys/firmware/devicetree/base/chosen/ecid",
    "/etc/machine-id",
)
_FIRST_PERSON, _NOBODY = 1000, 65534

_HEX = "[0-9a-fA-F]"
_IPV6 = rf"{_HEX}{{4}}(?::{_HEX}{{1,4}})*::[0-9a-fA-F:]+|(?:{_HEX}{{1,4}}:){{7}}{_HEX}{{1,4}}"
_PUBLIC_HOST = r"(?:[\w-]+\.)*(?:nvidia\.com|ubuntu\.com|debian\.org)(?![\w.-])"
# In this order. Each stand-in has the shape of what it replaces, so that parsers still read the text.
_PATTERNS = (
    (r"(?<=://)[^\s/]+@", ""),
    (rf"\b(https?|ftp|ssh)://(?!{_PUBLIC_HOST})[^\s'\"]+", r"\1://example.org/"),
    (rf"\b{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}\b", "00000000-0000-0000-0000-000000000000"),
    (rf"(?<![\w:]){_HEX}{{2}}(?::{_HEX}{{2}}){{5}}(?![\w:])", "00:00:5e:00:53:00"),
    (rf"(?<![\w:])(?:{_IPV6})", "2001:db8::1"),
    # TensorRT 10.3.0.30 is no address: a version is followed by a suffix, or follows the word.
    (r'(?<![\w.+~-])(?<!ersion" : ")(?<!ersion": ")(?:\d{1,3}\.){3}\d{1,3}(?![\w+~-]|\.\w)', "192.0.2.1"),
    (r"(?<![\w.+-])[\w.+-]{1,64}@(?:[A-Za-z][\w-]*\.)+[A-Za-z]{2,}\b", "user@example.org"),
    (r"(?<=/home/)[^/\s'\":]+", "user"),
)


class Scrubber:
    def __init__(self, stand_ins: Mapping[str, str]) -> None:
        """`stand_ins` has the words that are known to be private."""
        self._stand_ins = {
            word.lower(): new for word, new in stand_ins.items() if word and word.lower() not in _STOCK_NAMES
        }
        longest_first = sorted(self._stand_ins, key=len, reverse=True)
        self._words = re.compile(
            rf"(?<![^\W_])(?:{'|'.join(map(re.escape, longest_first))})(?![^\W_])", re.IGNORECASE | re.ASCII
        )

    @classmethod
    def for_board(cls, reader: Reader, host_names: Iterable[str], login: str) -> "Scrubber":
        node, accounts = reader.ask(Query(["uname", "-n"])), reader.ask(ReadText("/etc/passwd"))
        serials = reader.ask(Query(["sh", "-c", 'for file; do cat "$file"; echo; done', "sh", *_SERIALS]))
        rows = (line.split(":") for line in (accounts.value or "").splitlines())
        people = [row[0] for row in rows if row[2:] and row[2].isdecimal() and _is_a_person(int(row[2]))]
        name = node.value.answer("uname").strip()
        return cls(
            dict.fromkeys(serials.value.stdout.replace("\0", "").split(), "0000000000000")
            | dict.fromkeys((login, *people), "user")
            | dict.fromkeys((name, name.split(".")[0], *host_names), "board")
        )

    def __call__(self, text: str) -> str:
        for pattern, stand_in in _PATTERNS:
            text = re.sub(pattern, stand_in, text)
        if not self._stand_ins:
            return text
        return self._words.sub(lambda word: self._stand_ins[word[0].lower()], text)


def _is_a_person(uid: int) -> bool:
    return _FIRST_PERSON <= uid < _NOBODY
