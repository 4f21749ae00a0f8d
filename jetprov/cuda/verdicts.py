"""Native, JIT or cannot run: what a driver will make of a binary, container by container."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from jetprov.cuda.binaries import GpuCode, count_images
from jetprov.cuda.fatbin import CUBIN, PTX, Container, Entry
from jetprov.cuda.targets import Target, dotted, first_driver_for
from jetprov.findings import Finding

# `other_gpu` is a container that cannot run, in a library that meant it for another GPU.
Fate = Literal["native", "jit", "cannot_run", "unknown", "other_gpu"]
Verdict = Literal["native", "jit", "mixed", "cannot_run", "unknown", "no_device_code"]


@dataclass(frozen=True)
class Judgement:
    target: Target
    code: Sequence[GpuCode]
    fates: Sequence[tuple[Container, Fate]]

    @property
    def counts(self) -> Counter[Fate]:
        return Counter(fate for _, fate in self.fates)

    @property
    def newer_runtime(self) -> int | None:
        """A runtime starts on any driver of its own major version, and on no older one."""
        newest = max((one.runtime or 0 for one in self.code), default=0)
        return newest if self.target.cuda and newest > self.target.cuda[0] else None

    @property
    def verdict(self) -> Verdict:
        if self.newer_runtime:
            return "cannot_run"
        found = {fate for _, fate in self.fates if fate != "other_gpu"}
        if found == {"unknown", "cannot_run"}:
            return "unknown"
        return "mixed" if len(found) > 1 else found.pop() if found else "no_device_code"

    def as_dict(self) -> dict[str, object]:
        images = {"cubins": count_images(self.code, CUBIN), "ptx": count_images(self.code, PTX)}
        return {"verdict": self.verdict, **images, "containers": dict(self.counts)}

    def findings(self, name: str) -> Iterator[Finding]:
        target, counts = self.target, self.counts
        rebuild = target.build_settings
        if self.newer_runtime and target.cuda:
            message = f"{name} cannot run on {target}: it contains the runtime of CUDA {self.newer_runtime}"
            remedy = f"Build it with the CUDA {dotted(target.cuda)} toolkit. {rebuild}"
            yield Finding("gpu-code-cannot-run", "error", f"{message}, which needs a newer driver", remedy)
            return
        if counts["cannot_run"]:
            message = f"{name} cannot run on {target}{self._share('cannot_run')}: {self._obstacle()}"
            # A few containers of usable PTX do not make a library for other GPUs run.
            hopeless = not counts["native"] and not counts["unknown"] and counts["cannot_run"] > counts["jit"]
            yield Finding("gpu-code-cannot-run", "error" if hopeless else "warning", message, rebuild)
        if counts["jit"]:
            isa = max(entry.version for entry in self._images("jit", PTX))
            needs = "" if target.cuda else f", which takes a driver for {first_driver_for(isa)} or later"
            message = f"{name} compiles at start-up on {target}{self._share('jit')}: it has only PTX{needs}"
            yield Finding("gpu-code-jit", "warning", message, rebuild)
        if counts["unknown"]:
            message = f"{name} may not run on {target}{self._share('unknown')}: {self._holds('unknown')}"
            remedy = f"Ask the driver, with a no_jit gate that names it under 'libraries'. {rebuild}"
            yield Finding("gpu-code-unknown", "warning", message, remedy)
        if counts["other_gpu"]:
            message = (
                f"{name} keeps code for other GPUs only{self._share('other_gpu')}, as vendors' libraries do"
            )
            yield Finding("gpu-code-for-others", "info", message)

    def _share(self, fate: Fate) -> str:
        count = self.counts[fate]
        return "" if count == len(self.fates) else f" in {count} of {len(self.fates)} containers"

    def _images(self, fate: Fate, kind: int) -> list[Entry]:
        return [entry for one, its in self.fates if its == fate for entry in one.of_kind(kind)]

    def _holds(self, fate: Fate) -> str:
        labels = [
            f"{prefix}_{entry.label}"
            for prefix, kind in (("sm", CUBIN), ("compute", PTX))
            for entry in sorted(self._images(fate, kind), key=lambda entry: entry.arch)
        ]
        return (
            f"it has code for {', '.join(dict.fromkeys(labels))} only" if labels else "it is not linked yet"
        )

    def _obstacle(self) -> str:
        too_new = [
            entry.version for entry in self._images("cannot_run", PTX) if _ptx_fits(entry, self.target)
        ]
        if too_new:
            return f"its PTX needs a driver for {first_driver_for(max(too_new))} or later"
        return self._holds("cannot_run")


def judge(code: Sequence[GpuCode], target: Target) -> Judgement:
    fates = [pair for one in code for pair in _fates(one, target)]
    # A library that builds its common code for several GPUs may keep kernels for those, or newer ones, alone.
    others = {entry.arch for one, fate in fates if fate == "native" for entry in one.entries} - {target.sm}
    for at, (container, fate) in enumerate(fates):
        meant = others and all(entry.arch in others or entry.arch > target.sm for entry in container.entries)
        if fate == "cannot_run" and meant and not ptx_for(container, target):
            fates[at] = (container, "other_gpu")
    return Judgement(target, code, fates)


def ptx_for(container: Container, target: Target) -> Entry | None:
    """The PTX that the driver would pick."""
    fitting = [entry for entry in container.of_kind(PTX) if _ptx_fits(entry, target)]
    return max(fitting, key=lambda entry: entry.arch, default=None)


def _fates(code: GpuCode, target: Target) -> list[tuple[Container, Fate]]:
    fates = [(one, _fate(one, target)) for one in code.containers]
    if any(one.relocatable for one in code.containers):
        # The device link leaves an image with no PTX. Where that is of no use, the driver links the parts.
        linked = {one.offset: fate for one, fate in fates if not one.relocatable and not one.of_kind(PTX)}
        if set(linked.values()) == {"native"}:
            fates = [(one, fate) for one, fate in fates if not one.relocatable]
        elif any(one.relocatable and fate != "unknown" for one, fate in fates):
            fates = [(one, fate) for one, fate in fates if linked.get(one.offset, "native") == "native"]
    return [(one, fate) for one, fate in fates if one.offset not in code.stubs]


def _fate(container: Container, target: Target) -> Fate:
    cubins = container.of_kind(CUBIN)
    lower_minor = any(_same_family(cubin, target) and cubin.suffix != "a" for cubin in cubins)
    # NVIDIA's promise that a cubin runs on later GPUs of its family leaves Tegra out.
    if any(cubin.arch == target.sm for cubin in cubins) or (lower_minor and not target.is_tegra):
        return "native"
    # Reports about Orin under CUDA 13 conflict.
    if lower_minor and target.sm == 87 and target.cuda and target.cuda >= (13, 0):
        return "unknown"
    if ptx := ptx_for(container, target):
        return "jit" if target.reads_ptx(ptx.version) else "cannot_run"
    others = [entry for entry in container.entries if entry.kind not in (PTX, CUBIN)]
    return "unknown" if any(entry.arch <= target.sm for entry in others) else "cannot_run"


def _same_family(entry: Entry, target: Target) -> bool:
    return entry.arch // 10 == target.sm // 10 and entry.arch <= target.sm


def _ptx_fits(entry: Entry, target: Target) -> bool:
    if entry.suffix:
        return entry.arch == target.sm or (entry.suffix == "f" and _same_family(entry, target))
    return entry.arch <= target.sm
