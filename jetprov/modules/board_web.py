"""Small things that the board gets from the web. A URL may hold a token, so it travels on standard input."""

import base64
import json

from jetprov.board.reader import Reader
from jetprov.board.reads import Query
from jetprov.board.steps import Run
from jetprov.errors import JetprovError
from jetprov.modules.apt_running import LONGEST_SECONDS
from jetprov.modules.contract import Situation
from jetprov.modules.settings import without_logins

# Runs on the board, under Python 3.6.
_GET = """
import base64, json, os, shutil, ssl, sys, urllib.parse, urllib.request
url, verify, path = json.load(sys.stdin)
try:
    parts = urllib.parse.urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    request = urllib.request.Request(parts._replace(netloc=host).geturl() if login else url)
    if login:
        basic = base64.b64encode(urllib.parse.unquote_to_bytes(login if ":" in login else login + ":"))
        request.add_unredirected_header("Authorization", "Basic " + basic.decode())
    context = ssl.create_default_context() if verify else ssl._create_unverified_context()
    answer = urllib.request.urlopen(request, timeout=30, context=context)
    if path:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path + ".part", "wb") as file:
            shutil.copyfileobj(answer, file)
        os.replace(path + ".part", path)
    else:
        data = answer.read(2 << 20)
        sys.exit("it is larger than 2 MiB") if answer.read(1) else print(base64.b64encode(data).decode())
except Exception as error:
    sys.exit(str(error) if isinstance(error, OSError) else "its URL, or the answer, is malformed")
"""
_ARGV = ("python3", "-Ic", _GET)


def shown_url(url: str) -> str:
    return without_logins(url).partition("?")[0]


class WebSurvey:
    def __init__(self, board: Reader, url: str, situation: Situation, *, verify: bool = True) -> None:
        self._url, order = url, json.dumps([url, verify, None])
        self._reply = board.ask(Query(_ARGV, stdin=order, environment=situation.environment, live=True))

    def data(self) -> bytes:
        outcome = self._reply.value
        if not outcome.ok:
            reason = outcome.stderr.strip() or outcome.ending
            raise JetprovError(f"the board cannot get {shown_url(self._url)}: {reason}")
        return base64.b64decode(outcome.stdout)


def downloading(url: str, path: str, situation: Situation) -> Run:
    order, label = json.dumps([url, True, path]), f"the download of {shown_url(url)}"
    return Run(_ARGV, LONGEST_SECONDS, order, environment=situation.environment, label=label)
