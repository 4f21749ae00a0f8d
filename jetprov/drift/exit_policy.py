"""Whether a board's night is news, and whether it fails the job."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from jetprov.history.boards import Notes
from jetprov.report.model import HostReport

FailOn = Literal["any", "new", "never"]


@dataclass(frozen=True)
class Policy:
    accept: bool = False
    fail_on: FailOn = "any"
    # How long a board may go unseen before that counts.
    grace: timedelta = timedelta()

    def tolerates(self, *, news: bool) -> bool:
        return self.fail_on == "never" or (self.fail_on == "new" and not news)


def judge(
    host: HostReport, notes: Notes, policy: Policy, at: str, *, refused: bool = False
) -> dict[str, object]:
    """Settles the board's status and news. Returns the notes to keep.

    A board whose host key or login was `refused` is not offline, and gets no grace.
    """
    counted = [one for one in host.differences if one.counts]
    if host.status in ("ok", "drifted") or (host.status == "not_attempted" and counted):
        host.status = "drifted" if counted else "ok"
    host.news = any(one.new for one in counted)
    if host.status == "not_attempted":
        return {}
    trouble = "refused" if refused else host.status if host.status in ("unreachable", "failed") else None
    kept: dict[str, object] = {"reported": trouble}
    if host.status == "unreachable":
        host.last_seen = notes.last_seen
        since = kept["silent_since"] = notes.silent_since or at
        unseen = datetime.fromisoformat(at) - datetime.fromisoformat(notes.last_seen or since)
        if policy.grace and unseen <= policy.grace and not refused:
            host.tolerated = not host.news or policy.fail_on == "never"
            return {"silent_since": since}
    host.news |= trouble is not None and trouble != notes.reported
    if host.status in ("drifted", "unreachable"):
        host.tolerated = policy.tolerates(news=host.news)
    return kept
