"""Requests from the controller to a URL that may hold a login."""

import base64
from urllib.parse import unquote, urlsplit
from urllib.request import Request


def request_to(url: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> Request:
    """The login goes in a header, which no redirect takes along."""
    parts = urlsplit(url)
    request = Request(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), body, headers or {})
    if parts.username or parts.password:
        login = unquote(f"{parts.username}:{parts.password or ''}")
        request.add_unredirected_header("Authorization", f"Basic {base64.b64encode(login.encode()).decode()}")
    return request
