"""Reads an image from a registry, on the controller."""

import base64
import hashlib
import json
import re
import urllib.error
import urllib.request
from collections.abc import Mapping
from functools import partial
from http.client import HTTPException
from typing import IO
from urllib.parse import urlencode, urlsplit

from pydantic import AliasPath, BaseModel, Field, ValidationError

from jetprov.errors import JetprovError
from jetprov.facts.onboard.docker_api import HUB, full_name, split_reference, stored_login
from jetprov.modules.docker._images import require_processor
from jetprov.modules.docker._packed import Digest, Packed
from jetprov.redaction import hide

_SILENCE_SECONDS = 60
_LARGEST_DOCUMENT = 8 << 20
_MANIFESTS = (
    "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"
)
_LOG_IN = "Check the name. Give 'registry_username' and 'registry_password', or run 'docker login' here."


class _Descriptor(BaseModel):
    digest: Digest
    processor: str = Field("unknown", validation_alias=AliasPath("platform", "architecture"))
    os: str = Field("linux", validation_alias=AliasPath("platform", "os"))


class _Manifest(BaseModel):
    manifests: list[_Descriptor] = []
    config: _Descriptor | None = None
    layers: list[_Descriptor] = []


def _is_loopback(url: str) -> bool:
    return bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1", urlsplit(url).hostname or ""))


class Registry:
    def __init__(self, reference: str, login: Mapping[str, str]) -> None:
        self._reference = reference
        repository, self.version = split_reference(full_name(reference))
        self._host, _, self._path = repository.partition("/")
        host = "registry-1.docker.io" if self._host == HUB else self._host
        # Only here does Docker itself do without TLS.
        self._url = f"{'http' if _is_loopback(f'//{host}') else 'https'}://{host}/v2/{self._path}"
        self._login = login
        self._authorization = ""

    def digest(self) -> str:
        return f"sha256:{hashlib.sha256(self._document('manifests', self.version)).hexdigest()}"

    def image(self, digest: str, processor: str) -> Packed:
        manifest = self._manifest(digest)
        offered = {one.processor: one.digest for one in reversed(manifest.manifests) if one.os == "linux"}
        if offered:
            require_processor(self._reference, sorted(offered), processor)
            manifest = self._manifest(offered[processor])
        if manifest.config is None:
            raise JetprovError(
                f"{self._reference} is no image for Linux, or has a manifest of the oldest format"
            )
        openers = [partial(self._open, "blobs", layer.digest) for layer in manifest.layers]
        return Packed(self._reference, self._document("blobs", manifest.config.digest), openers)

    def _manifest(self, digest: str) -> _Manifest:
        try:
            return _Manifest.model_validate_json(self._document("manifests", digest))
        except ValidationError:
            raise JetprovError(f"cannot understand the manifest of {self._reference}") from None

    def _document(self, kind: str, name: str) -> bytes:
        try:
            with self._open(kind, name) as response:
                data = response.read(_LARGEST_DOCUMENT)
        except (OSError, HTTPException) as error:
            raise JetprovError(f"cannot read {self._reference} from its registry: {error}") from None
        if name.startswith("sha256:") and name != f"sha256:{hashlib.sha256(data).hexdigest()}":
            raise JetprovError(f"the registry's answer for {self._reference} does not have the digest {name}")
        return data

    def _open(self, kind: str, name: str) -> IO[bytes]:
        url = f"{self._url}/{kind}/{name}"
        try:
            try:
                return _get(url, self._authorization)
            except urllib.error.HTTPError as error:
                if error.code != 401:
                    raise
                self._authorization = self._answer(error.headers.get("WWW-Authenticate", ""))
                return _get(url, self._authorization)
        except urllib.error.HTTPError as error:
            if error.code in (401, 403):
                raise JetprovError(f"{self._host} refused the login for {self._reference}", _LOG_IN) from None
            said = "it has no such image" if error.code == 404 else f"it answered {error.code}"
        except (OSError, HTTPException, ValueError, KeyError) as error:
            said = str(getattr(error, "reason", error))
        raise JetprovError(f"the controller cannot get {self._reference} from {self._host}: {said}")

    def _answer(self, challenge: str) -> str:
        login = self._login or stored_login(self._host)
        pair = f"{login['username']}:{login['password']}" if "password" in login else ""
        encoded = base64.b64encode(pair.encode()).decode()
        hide([login.get("password"), encoded])
        basic = encoded and f"Basic {encoded}"
        if not challenge.lower().startswith("bearer"):
            return basic
        asked = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
        realm = asked["realm"]
        if not (realm.startswith("https://") or (realm.startswith("http://") and _is_loopback(self._url))):
            raise ValueError("it asks for the login over a connection without TLS")
        query = urlencode({"service": asked.get("service", ""), "scope": f"repository:{self._path}:pull"})
        with _get(f"{realm}{'&' if '?' in realm else '?'}{query}", basic) as response:
            granted = json.loads(response.read(_LARGEST_DOCUMENT))
        return f"Bearer {granted.get('token') or granted['access_token']}"


def _get(url: str, authorization: str) -> IO[bytes]:
    request = urllib.request.Request(url, headers={"Accept": _MANIFESTS})
    if authorization:
        # Layers often come from another host, which must not see it.
        request.add_unredirected_header("Authorization", authorization)
    response: IO[bytes] = urllib.request.urlopen(request, timeout=_SILENCE_SECONDS)
    return response
