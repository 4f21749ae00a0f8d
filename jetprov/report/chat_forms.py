"""The webhook's message as each chat service takes it. They are known by their addresses."""

import html
import re
from typing import Any
from urllib.parse import urlsplit

_DISCORD = re.compile(r"(\w+\.)?discord(app)?\.com")
_TEAMS = re.compile(r".*\.(logic\.azure\.(com|us)|api\.powerplatform\.com|webhook\.office\.com)")
# Discord takes 2,000 units of UTF-16.
_DISCORD_BYTES = 2 * 1990


def for_receiver(message: dict[str, Any], url: str) -> dict[str, Any]:
    """`message` has Slack's form, which any other receiver gets as it is."""
    parts = urlsplit(url)
    host, text = parts.hostname or "", html.unescape(message["text"])
    if _DISCORD.fullmatch(host):
        short = text.encode("utf-16-le")[:_DISCORD_BYTES].decode("utf-16-le", "ignore")
        short += " ..." * (short != text)
        if parts.path.rstrip("/").endswith("/slack"):
            return {"text": short}
        return {"content": short, "allowed_mentions": {"parse": []}}
    if _TEAMS.fullmatch(host):
        # Unlike a TextBlock, a TextRun is not read as Markdown.
        lines = [
            {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": line}]}
            for line in text.splitlines()
        ]
        card = {"type": "AdaptiveCard", "version": "1.2", "body": lines}
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
        # A user's own flow may read the other keys. An Office connector counts them against its 28 KB.
        others = {} if host.endswith("office.com") else message
        return others | {"type": "message", "attachments": [attachment]}
    return message
