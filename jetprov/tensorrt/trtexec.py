"""trtexec's output. Its verdict is not enough: up to TensorRT 8.0 it passes with contexts missing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from jetprov.errors import JetprovError, excerpt
from jetprov.tensorrt.causes import cause_of

LOCATIONS = ("/usr/src/tensorrt/bin/trtexec", "/usr/bin/trtexec")

# Up to 8.0, the time stamps of what went to standard error can come before it.
_BANNER = re.compile(
    r"^(?:\[[\d/:-]+\] )*&&&& (RUNNING|PASSED|FAILED) TensorRT\.trtexec(?: \[TensorRT v(\d+)\])?",
    re.MULTILINE,
)
# The second form is that of the Python logger up to TensorRT 8.0.
_ERROR = re.compile(r"(?:\[E\] (?:\[TRT\] )?|\[TensorRT\] (?:INTERNAL )?ERROR: )(.*)")
_TIMINGS = re.compile(r"Average (?:on|over) \d+ runs|\] (?:Throughput|throughput): [\d.]+")
_TENSORRT_6_TIMINGS = re.compile(r"Average over \d+ runs is")
_FIRST_FAILED_STREAM = re.compile(r"Unable to create execution context for stream (\d+)")


@dataclass(frozen=True)
class Log:
    # None after a crash, a kill or a timeout.
    verdict: str | None
    # Banners carry it from 8.0.
    version: str | None
    errors: Sequence[str]
    has_timings: bool
    is_tensorrt_6: bool
    # One line for each lost context, from 7.0 to 8.0.
    failed_allocations: int
    # From 8.2 the run stops at the first lost context.
    first_failed_stream: int | None


class NoEvidence(JetprovError):
    """The run can say nothing about contexts, good or bad."""


class TensorrtFailed(JetprovError):
    """Quotes TensorRT's errors, after their cause where that is known."""

    def __init__(self, what: str, output: str) -> None:
        self.cause = cause_of(output)
        quoted = excerpt("; ".join(parse_log(output).errors)) or repr(excerpt(output))
        if self.cause:
            super().__init__(f"{self.cause.text} ({what}: {quoted})", self.cause.remedy)
        else:
            super().__init__(f"{what}: {quoted}")


def parse_log(output: str) -> Log:
    """Reads both streams, in any order: warnings and errors go to standard error."""
    banners = _BANNER.findall(output)
    verdicts = [word for word, _ in banners if word != "RUNNING"]
    numbers = [number for _, number in banners if number]
    stream = _FIRST_FAILED_STREAM.search(output)
    return Log(
        verdict=verdicts[-1] if verdicts else None,
        version=_version(int(numbers[0][:9])) if numbers else None,
        errors=[error.strip() for error in _ERROR.findall(output)],
        has_timings=bool(_TIMINGS.search(output)),
        is_tensorrt_6=bool(_TENSORRT_6_TIMINGS.search(output)),
        failed_allocations=output.count("FAILED_ALLOCATION"),
        first_failed_stream=int(stream[1][:9]) if stream else None,
    )


def _version(number: int) -> str:
    major, rest = divmod(number, 10000 if number >= 100000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def require_inference(output: str, exit_code: int) -> None:
    """Raises unless the engine loaded and ran. Neither PASSED nor exit code 0 says so alone."""
    log = parse_log(output)
    if exit_code == 0 and log.verdict == "PASSED" and log.has_timings and not log.errors:
        return
    ending = f"says {log.verdict}" if log.verdict else f"ended with code {exit_code} and no verdict"
    lacking = "" if log.has_timings or log.errors else ", with no timings"
    raise TensorrtFailed(f"trtexec {ending}{lacking}", output)


def contexts_made(output: str, exit_code: int, asked: int) -> int:
    """How many of the contexts asked for a run made. Raises where it failed for another reason."""
    log = parse_log(output)
    if log.is_tensorrt_6:
        raise NoEvidence("TensorRT 6's trtexec makes one context, however many are asked for")
    if log.first_failed_stream is not None:
        return log.first_failed_stream
    if log.failed_allocations and log.verdict and log.has_timings:
        return max(asked - log.failed_allocations, 0)
    require_inference(output, exit_code)
    return asked
