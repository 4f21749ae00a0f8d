"""The keys that apt trusts. They are plain files, so the board needs neither apt-key nor gpg."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from jetprov.errors import JetprovError
from jetprov.modules.contract import Change
from jetprov.modules.packages import _openpgp
from jetprov.modules.packages._openpgp import Key
from jetprov.modules.util.config_file import FolderSurvey, SettingsFile, SettingsSurvey, together
from jetprov.remote.reader import Reader

MAIN = "/etc/apt/trusted.gpg"
_PARTS = ("/etc/apt/trusted.gpg.d/*.gpg", "/etc/apt/trusted.gpg.d/*.asc")
_SCHEMES = {"hkp": "http", "hkps": "https"}


def on_keyserver(server: str, key_id: str) -> str:
    parts = urlsplit(server if "://" in server else f"hkp://{server}")
    port = ":11371" if parts.scheme == "hkp" and not parts.port else ""
    scheme = _SCHEMES.get(parts.scheme, parts.scheme)
    return f"{scheme}://{parts.netloc}{port}/pks/lookup?op=get&options=mr&search=0x{key_id}"


def offered(data: bytes, what: str, key_id: str | None) -> list[Key]:
    """With an id, that key alone: whatever else a server sends is not trusted."""
    keys = _openpgp.parse_keys(data, what)
    wanted = [key for key in keys if not key_id or key.is_called(key_id)]
    if not wanted:
        found = ", ".join(key.fingerprint for key in keys) or "nothing"
        raise JetprovError(f"{what} holds {found}, and not the key {key_id or 'that is wanted'}")
    return wanted


@dataclass(frozen=True)
class Keyrings:
    # New keys go into the first.
    files: Sequence[tuple[SettingsFile, Sequence[Key]]]

    def has(self, key_id: str) -> bool:
        return any(key.is_called(key_id) for _, keys in self.files for key in keys)

    def adding(self, wanted: Sequence[Key]) -> Change:
        """A key that has gained something, such as a later expiry, is merged into its old self."""
        stored = [key for _, keys in self.files for key in keys]
        news = {
            key.fingerprint: key for key in wanted if not any(key.packets <= old.packets for old in stored)
        }
        lists = [
            [_openpgp.merged(key, news[key.fingerprint]) if key.fingerprint in news else key for key in keys]
            for _, keys in self.files
        ]
        lists[0] += [key for name, key in news.items() if not self.has(name)]
        before = {name: "outdated" if self.has(name) else "absent" for name in news}
        return replace(self._becoming(lists), before=before, after=dict.fromkeys(news, "trusted"))

    def removing(self, key_id: str) -> Change:
        change = self._becoming(
            [[key for key in keys if not key.is_called(key_id)] for _, keys in self.files]
        )
        return (
            replace(change, before={key_id: "trusted"}, after={key_id: "absent"}) if change.steps else change
        )

    def _becoming(self, lists: Sequence[Sequence[Key]]) -> Change:
        parts = [
            file.with_data(_openpgp.keyring(new, armoured=file.path.endswith(".asc")) or None)
            for (file, old), new in zip(self.files, lists, strict=True)
            if new != old
        ]
        return together(*parts, touches_inference=False)


class KeyringSurvey:
    """One keyring, or all that apt reads by itself."""

    def __init__(self, board: Reader, path: str | None = None) -> None:
        self._first = SettingsSurvey(board, path or MAIN)
        self._others = None if path else FolderSurvey(board, *_PARTS)

    def keyrings(self) -> Keyrings:
        first = self._first.file()
        files = [(first, _openpgp.parse_keys(first.data, first.path))]
        for file in self._others.files() if self._others else ():
            # apt, too, passes over a file that is not a keyring.
            with suppress(JetprovError):
                files.append((file, _openpgp.parse_keys(file.data, file.path)))
        return Keyrings(files)
