"""The report of `diagnose`. As in the main report, keys are only ever added."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from jetprov.report.model import Report


class Figure(BaseModel):
    """One figure of one gate, as the mean of several runs."""

    gate: str
    name: str
    higher_is_better: bool
    slow: float
    good: float
    # A smaller gap could be chance.
    noise: float
    # On the slow board, with the proven causes removed.
    restored: float | None = None


class Cause(BaseModel):
    # As in `diff`, or `throttling`, `temperature`, `memory`, `gpu_users` or `dla_users`.
    key: str
    slow: str | None = None
    good: str | None = None
    diff: str = ""
    message: str = ""
    # It is one of the fewest differences whose removal restores the figure.
    proven: bool = False
    tried: bool = False
    # Under --try: why it was left out of the experiments.
    why_not_tried: str = ""
    # The figure with the widest gap.
    figures: Figure | None = None
    # What to declare for the slow board, where a variable can say it.
    variables: dict[str, Any] = {}


class Experiment(BaseModel):
    keys: list[str]
    measured: float


class DiagnosisReport(Report):
    verdict: Literal["unmeasured", "within_noise", "ranked", "proven", "partly_proven", "not_proven"] = (
        "unmeasured"
    )
    conclusion: str = ""
    # The widest gap first.
    figures: list[Figure] = Field([])
    # The likeliest first.
    causes: list[Cause] = Field([])
    experiments: list[Experiment] = Field([])
