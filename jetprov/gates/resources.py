"""The `resources` gate: free memory, temperature and throttling."""

from collections.abc import Mapping

from pydantic import Field, FiniteFloat, model_validator

from jetprov.errors import UnreadableOutput
from jetprov.facts.measurement_conditions import ThermalSurvey
from jetprov.gates._probe_context import ProbeContext, Skipped
from jetprov.gates.contract import GateArguments, Measurement
from jetprov.gates.util.thresholds import Bound, FigureGate, Figures, at_least, at_most
from jetprov.jetson import tegrastats
from jetprov.remote.reads import ReadText, Stat

_SAMPLES = 4
# tegrastats has no count, and its --stop would end other people's too. It dies of the closed pipe.
_SAMPLE = f'stdbuf -oL {tegrastats.PROGRAM} --interval "$1" 2>&1 | head -n 1'
_CLOCK = "/proc/uptime"


class ResourcesArguments(GateArguments):
    min_free_mib: int | None = Field(None, ge=0, description="The least free memory.")
    max_temperature: FiniteFloat | None = Field(None, description="The limit of the hottest sensor, in C.")
    max_throttled_percent: float | None = Field(
        None, ge=0, le=100, description="The limit of the share of samples in which a clock is held down."
    )
    max_overcurrent_rate: float | None = Field(
        None, ge=0, description="The limit of over-current events a second. Only Orin and Thor count them."
    )
    duration: float = Field(1, ge=0.1, le=600, description="The seconds to watch for.")

    @model_validator(mode="after")
    def _can_fail(self) -> "ResourcesArguments":
        limits = [name for name in type(self).model_fields if name.startswith(("min_", "max_"))]
        if all(getattr(self, name) is None for name in limits):
            raise ValueError(f"give a limit: {', '.join(limits)}")
        return self


class Resources(FigureGate[ResourcesArguments]):
    """Watches tegrastats and sysfs for a moment, and holds the worst that it sees to limits."""

    name = "resources"
    Arguments = ResourcesArguments
    measures_speed = False

    @property
    def bounds(self) -> list[Bound]:
        wanted = self.arguments
        return at_least(free_mib=wanted.min_free_mib) + at_most(
            temperature_c=wanted.max_temperature,
            throttled_percent=wanted.max_throttled_percent,
            overcurrent_rate=wanted.max_overcurrent_rate,
        )

    @property
    def compared(self) -> Mapping[str, bool]:
        return {}

    def probe(self, bench: ProbeContext) -> Measurement:
        if bench.board.get(Stat(tegrastats.PROGRAM, follow=True)) is None:
            raise Skipped("tegrastats is not installed", "Install the package nvidia-l4t-tools.")
        return self.judge(bench, lambda _: self._watch(bench), None, 1)

    def _watch(self, bench: ProbeContext) -> Figures:
        board = bench.board
        # Each sample lasts two intervals: the line that is read, and the one that finds the pipe closed.
        interval_ms = str(max(round(self.arguments.duration * 500 / _SAMPLES), 10))
        started, surveys, runs = board.ask(ReadText(_CLOCK)), [ThermalSurvey(board)], []
        for _ in range(_SAMPLES):
            runs.append(board.ask(bench.query(["sh", "-c", _SAMPLE, "sh", interval_ms], share=1 / _SAMPLES)))
            surveys.append(ThermalSurvey(board))
        ended = board.ask(ReadText(_CLOCK))
        lines = [bench.keep(run.value, "tegrastats").answer("tegrastats") for run in runs]
        readings = [reading for line in lines for reading in tegrastats.parse_tegrastats(line)]
        states = [survey.thermal() for survey in surveys]

        figures: dict[str, float] = {
            "free_mib": min(reading.ram_free_mib for reading in readings),
            "largest_free_block_kib": min(reading.largest_free_block_kib for reading in readings),
        }
        sensors = [*(one.temperatures for one in readings), *(one.temperatures for one in states)]
        if degrees := [value for sensor in sensors for value in sensor.values()]:
            figures["temperature_c"] = max(degrees)
        if states[0].throttles is not None:
            figures["throttled_percent"] = 100 * sum(bool(state.throttles) for state in states) / len(states)
        if events := states[-1].events_since(states[0]):
            seconds = max(_uptime(ended.value) - _uptime(started.value), 0.01)
            figures["overcurrent_rate"] = round(sum(events.values()) / seconds, 2)
            bench.note({"overcurrent_events": events})
        return figures


def _uptime(text: str | None) -> float:
    try:
        return float((text or "").partition(" ")[0])
    except ValueError:
        raise UnreadableOutput(_CLOCK, text or "") from None
