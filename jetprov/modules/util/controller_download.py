"""Files that the controller fetches once, by checksum. A URL may hold a token, so none is ever shown."""

import hashlib
import http.client
import re
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import unquote

from jetprov.cuda.archives import MOST_BYTES
from jetprov.errors import JetprovError
from jetprov.files import replacing
from jetprov.redaction import hide
from jetprov.remote.content import Content
from jetprov.urls import request_to

_SILENCE_SECONDS = 60
_SHORTEST_TOKEN = 20


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def hide_login(url: str) -> str:
    """Makes a secret of the password in a URL, or of a token that stands in the user's place."""
    if login := re.match(r"\w+://([^/\s]+)@", url):
        user, _, password = login[1].partition(":")
        for secret in (password, user * (len(user) >= _SHORTEST_TOKEN)):
            hide([secret, unquote(secret)])
    return url


def file_name(url: str) -> str:
    return (
        unquote(url.partition("#")[0].partition("?")[0]).partition("://")[2].partition("/")[2].split("/")[-1]
    )


def download(url: str, sha256: str, folder: Path) -> Path:
    kept, shown = folder / sha256, f"'{file_name(url)}'"
    if kept.is_file() and Content.of_file(kept).sha256 == sha256:
        return kept
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(kept) as partial:
        try:
            found = _save(url, partial)
        except urllib.error.HTTPError as error:
            raise JetprovError(f"cannot download {shown}: the server answered {error.code}") from None
        except OSError as error:
            raise JetprovError(f"cannot download {shown}: {getattr(error, 'reason', error)}") from None
        except (ValueError, http.client.HTTPException):
            raise JetprovError(f"cannot download {shown}: its URL, or the answer, is malformed") from None
        if found != sha256:
            raise JetprovError(
                f"the download {shown} has the checksum sha256:{found}, not the declared one",
                "Check the URL. Change 'checksum' only if the file was meant to change.",
            )
    return kept


def _save(url: str, path: Path) -> str:
    request = request_to(url)
    digest = hashlib.sha256()
    with urllib.request.urlopen(request, timeout=_SILENCE_SECONDS) as answer, path.open("wb") as file:
        announced = int(answer.headers.get("Content-Length", 0))
        while chunk := answer.read(1 << 18):
            if max(announced, file.tell()) > MOST_BYTES:
                raise OSError(f"it is larger than the limit of {MOST_BYTES >> 30} GiB")
            digest.update(chunk)
            file.write(chunk)
    return digest.hexdigest()
