"""`jetson_maintenance_window`: when a board may be changed, paused and rebooted."""

from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from pydantic import field_validator

from jetprov.parsing.arguments import Arguments
from jetprov.parsing.durations import parse_duration


def now() -> datetime:
    return datetime.now(timezone.utc)


class Window(Arguments):
    # When it opens, as cron takes it.
    schedule: str
    duration: timedelta
    timezone: str

    @field_validator("schedule")
    @classmethod
    def _is_cron(cls, value: str) -> str:
        from cronsim import CronSim, CronSimError

        try:
            if len(value.split()) == 5 and next(CronSim(value, now()), None):
                return value
        except CronSimError:
            pass
        raise ValueError("must be five fields as cron takes them, such as '0 2 * * MON-FRI'")

    @field_validator("duration", mode="before")
    @classmethod
    def _has_a_unit(cls, value: object) -> timedelta:
        if not (duration := parse_duration(str(value))):
            raise ValueError("must be a length of time with a unit, such as 90m or 3h")
        return duration

    @field_validator("timezone")
    @classmethod
    def _is_a_zone(cls, value: str) -> str:
        try:
            ZoneInfo(value)
        except (KeyError, ValueError, OSError):
            raise ValueError("must be the name of a time zone, such as Europe/Berlin or UTC") from None
        return value

    def objection(self) -> str:
        """Returns nothing while the window is open."""
        from cronsim import CronSim

        # The duration is real time, also in a night in which the clocks change.
        at = now()
        since = at - self.duration
        openings = CronSim(self.schedule, since.astimezone(ZoneInfo(self.timezone)))
        # In the hour that repeats, cron's next time may be in its first pass.
        opening = next(one for one in openings if one.timestamp() > since.timestamp())
        if opening.timestamp() <= at.timestamp():
            return ""
        return f"its maintenance window is closed until {opening:%a %Y-%m-%d %H:%M} ({self.timezone})"
