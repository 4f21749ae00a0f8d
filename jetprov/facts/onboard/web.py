"""Requests that the board itself makes, since only it may be able to reach the server."""
# ruff: noqa: UP006, UP035, UP045

import base64
import contextlib
import email.utils
import gzip
import hashlib
import http.client
import os
import ssl
import time
import urllib.error
import urllib.request
import zlib
from typing import Any, Dict, Iterator, Optional
from urllib.parse import unquote, urlsplit

Wish = Dict[str, Any]

_LONGEST_TEXT = 2 << 20
_TLS_FILES = ("ca_path", "client_cert", "client_key")


class _Redirects(urllib.request.HTTPRedirectHandler):
    def __init__(self, policy: str) -> None:
        self._policy = policy

    def redirect_request(self, old: Any, body: Any, code: int, reason: str, headers: Any, url: str) -> Any:
        method = old.get_method()
        if self._policy == "none" or (self._policy == "safe" and method not in ("GET", "HEAD")):
            return None
        same_server = urlsplit(url)[:2] == urlsplit(old.full_url)[:2]
        dropped = set() if same_server else {"authorization", "cookie"}
        repeats = code in (307, 308) or method == "HEAD"
        dropped |= set() if repeats else {"content-type", "content-length"}
        kept = {name: value for name, value in old.headers.items() if name.lower() not in dropped}
        return urllib.request.Request(
            url, old.data if repeats else None, kept, method=method if repeats else "GET"
        )

    def http_error_308(self, *arguments: Any) -> Any:
        return self.http_error_302(*arguments)


def _tls(wish: Wish) -> ssl.SSLContext:
    files = {key: os.path.expanduser(wish[key]) for key in _TLS_FILES if wish.get(key)}
    for key, path in files.items():
        if not os.access(path, os.R_OK):
            raise OSError(f"'{key}' names {path}, which cannot be read")
    context = ssl.create_default_context(cafile=files.get("ca_path"))
    if not wish.get("validate_certs", True):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if "client_cert" in files:
        context.load_cert_chain(files["client_cert"], files.get("client_key"))
    return context


def _open(wish: Wish, more_headers: Dict[str, str]) -> Any:
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler(None if wish.get("use_proxy", True) else {}),
        urllib.request.HTTPSHandler(context=_tls(wish)),
        _Redirects(wish.get("follow_redirects", "all")),
    )
    parts = urlsplit(wish["url"])
    url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    headers = {"User-Agent": wish.get("http_agent", "jetprov"), **more_headers, **wish.get("headers", {})}
    user = wish.get("url_username") or unquote(parts.username or "")
    password = wish.get("url_password") or unquote(parts.password or "")
    if user and (wish.get("force_basic_auth") or parts.username):
        headers["Authorization"] = "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
    elif user:
        logins = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        logins.add_password(None, f"{parts.scheme}://{urlsplit(url).netloc}/", user, password)
        opener.add_handler(urllib.request.HTTPBasicAuthHandler(logins))
        opener.add_handler(urllib.request.HTTPDigestAuthHandler(logins))
    body = wish["body"].encode() if wish.get("body") is not None else None
    request = urllib.request.Request(url, body, headers, method=wish.get("method", "GET"))
    try:
        return opener.open(request, timeout=wish.get("timeout", 10))
    except urllib.error.HTTPError as answer:
        return answer


def _chunks(answer: Any) -> Iterator[bytes]:
    is_packed = answer.headers.get("Content-Encoding", "").lower() == "gzip"
    stream = gzip.GzipFile(fileobj=answer) if is_packed else answer
    yield from iter(lambda: stream.read(1 << 18), b"")
    if getattr(answer, "length", None):
        raise OSError("the connection ended before the whole answer had come")


def _name(answer: Any) -> str:
    """The server chooses it, so it must be no more than a name."""
    name = os.path.basename(answer.headers.get_filename() or unquote(urlsplit(answer.geturl()).path))
    return "index.html" if name in ("", ".", "..") or "\0" in name else name


def _differs(answer: Any, path: str) -> bool:
    """Stops reading at the first difference."""
    if not os.path.isfile(path):
        return True
    with open(path, "rb") as file:
        return any(file.read(len(chunk)) != chunk for chunk in _chunks(answer)) or bool(file.read(1))


def _saved(answer: Any, path: str) -> Dict[str, Any]:
    digest = hashlib.sha256()
    with open(path, "xb") as file:
        for chunk in _chunks(answer):
            digest.update(chunk)
            file.write(chunk)
        return {"sha256": digest.hexdigest(), "size": file.tell()}


def _content(answer: Any, remedy: str = "") -> bytes:
    content = b""
    for chunk in _chunks(answer):
        content += chunk
        if len(content) > _LONGEST_TEXT:
            raise OSError(f"the answer is longer than {_LONGEST_TEXT >> 20} MiB{remedy}")
    return content


def _text(answer: Any) -> str:
    content = _content(answer, "; save it with 'dest'")
    try:
        return content.decode(answer.headers.get_content_charset("utf-8"), "replace")
    except LookupError:
        return content.decode("utf-8", "replace")


def _response(wish: Wish, save_as: Optional[str], compare_with: Optional[str]) -> Dict[str, Any]:
    headers = {"Cache-Control": "no-cache"} if wish.get("force") else {}
    if compare_with and os.path.isfile(compare_with) and not wish.get("force"):
        headers["If-Modified-Since"] = email.utils.formatdate(os.path.getmtime(compare_with), usegmt=True)
    answer = _open(wish, headers)
    # A file: or ftp: URL has no status.
    status = answer.getcode() or 200
    found = {"status": status, "reason": getattr(answer, "reason", "OK"), "url": answer.geturl()}
    found.update(name=_name(answer), headers=[[key, str(value)] for key, value in answer.headers.items()])
    if save_as:
        found.update(_saved(answer, save_as) if status != 304 else {})
    elif compare_with:
        path = os.path.join(compare_with, found["name"]) if os.path.isdir(compare_with) else compare_with
        found["differs"] = status == 200 and _differs(answer, path)
    elif wish.get("return_content") or "json" in answer.headers.get_content_type():
        found["content"] = _text(answer)
    return found


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """Any failure becomes an OSError. No message quotes the URL, which may hold a token."""
    try:
        yield
    # Under Python 3.6, a certificate for another name is only a ValueError.
    except (OSError, EOFError, zlib.error, ssl.CertificateError) as error:
        reason = str(getattr(error, "reason", None) or error)
        if "CERTIFICATE_VERIFY_FAILED" in reason:
            today = time.strftime("%Y-%m-%d")
            reason += f"; check the board's date, which is {today}, and that it trusts the issuer"
        raise OSError(reason) from None
    except (ValueError, http.client.HTTPException):
        raise OSError("the URL, a header or the answer is malformed") from None


def ask(wish: Wish, save_as: Optional[str], compare_with: Optional[str]) -> Dict[str, Any]:
    try:
        with _explained():
            return _response(wish, save_as, compare_with)
    except OSError as error:
        return {"status": -1, "reason": str(error)}


def _file(wish: Wish) -> Any:
    answer = _open(wish, {})
    if answer.getcode() not in (200, None):
        raise OSError(f"the server answered {answer.getcode()} {answer.reason}")
    return answer


def read(wish: Wish) -> str:
    """A small file, in base64."""
    with _explained():
        return base64.b64encode(_content(_file(wish))).decode()


def keep(wish: Wish, path: str) -> None:
    """Into a folder that only root can write to. The file gets its name once it is whole."""
    part = path + ".part"
    with _explained():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(part)
        _saved(_file(wish), part)
        os.replace(part, path)
