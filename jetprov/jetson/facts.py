"""What a Jetson is, as the report and playbooks see it. None means absent or not known."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JetsonFacts:
    module: str | None
    part_number: str | None
    # The device tree's own free text, for display only.
    model: str | None
    soc: str
    sm: int | None
    dla_cores: int | None
    l4t: str | None
    jetpack: str | None
    kernel: str | None
    cuda: str | None
    cudnn: str | None
    tensorrt: str | None
    deepstream: str | None
    # None too when the hardware is not in the saved mode.
    power_mode: str | None
    clocks_locked: bool | None
