"""Errors of Docker, PyTorch, systemd and the GPU's driver that have a known cause on a Jetson."""

from dataclasses import replace

from jetprov.explain.contract import Explanation, Kind, lines_with
from jetprov.findings import Finding
from jetprov.jetson.known_faults import FAULTS
from jetprov.rules.general.service_crash_loop import ServiceCrashLoop
from jetprov.rules.gpu.container_runtime_missing import ContainerRuntimeMissing
from jetprov.rules.gpu.tensorrt_broken import TensorrtBroken

FREE_GPU_MEMORY = (
    "Drop the page cache and compact the memory, as root: 'sync; echo 3 > /proc/sys/vm/drop_caches; "
    "echo 1 > /proc/sys/vm/compact_memory'. Or reboot. On L4T 36.4.7, large allocations fail even so; "
    "36.5 fixes that."
)


def _known(subject: str) -> Finding:
    (fault,) = (one for one in FAULTS if one.subject == subject)
    return Finding("known-fault", "error", fault.symptom, fault.remedy, subject)


# By what a line of the text has.
_ERRORS = {
    r'failed to register \\?"bridge\\?" driver|Kernel module ip_set|ipset.{0,40}not supported': _known(
        "docker-ip-set"
    ),
    r"can't initialize iptables table .raw.|table .raw. is incompatible": _known("docker-iptable-raw"),
    r"snap-confine is packaged without necessary permissions": _known("snapd"),
    r"[Uu]nknown (?:or invalid runtime name:|runtime specified) \"?nvidia": Finding(
        ContainerRuntimeMissing.name,
        "error",
        "Docker does not know the runtime 'nvidia'",
        "Install nvidia-container-toolkit, run 'nvidia-ctk runtime configure --runtime=docker', and restart "
        "Docker. 'jetprov audit --fix' does the last two.",
    ),
    r"libnvdla_compiler\.so\S*: cannot open shared object": Finding(
        TensorrtBroken.name,
        "error",
        "TensorRT cannot be loaded without libnvdla_compiler.so",
        "On JetPack 6, install nvidia-l4t-dla-compiler on the board, also for a container. On JetPack 7.2 no "
        "package has that file: use another image.",
    ),
    r"libnv(?:infer|onnxparser|parsers)\w*\.so\S*: cannot open shared object": Finding(
        TensorrtBroken.name,
        "error",
        "a library of TensorRT is missing, or is of another major version",
        "Install the TensorRT that the program was built for, or build it again on this JetPack.",
    ),
    r"Torch not compiled with CUDA enabled": Finding(
        "torch-without-cuda",
        "error",
        "this build of PyTorch has no CUDA, as is usual for the one that pip finds on PyPI",
        "Install NVIDIA's build of torch for this JetPack.",
    ),
    r"NVML_SUCCESS == r INTERNAL ASSERT FAILED": Finding(
        "cuda-out-of-memory",
        "error",
        "a cudaMalloc failed: on a Jetson, PyTorch reports that as an assertion about NVML",
        FREE_GPU_MEMORY,
    ),
    r"NvRmMemInitNvmap failed with Permission denied": Finding(
        "gpu-not-permitted",
        "error",
        "the user probably cannot open the GPU's device nodes",
        "Check that the user is in the group video, also inside a container, and log in again.",
    ),
    r"Start request repeated too quickly|restart counter is at (?:[3-9]|\d\d+)\b": Finding(
        ServiceCrashLoop.name,
        "error",
        "a service keeps crashing, and systemd has restarted it again and again",
        "The service's own lines before each restart say why.",
    ),
}


class ProgramErrors(Kind):
    name = "program-error"
    title = "an error of Docker, PyTorch, systemd or the GPU's driver"
    sign = "|".join(_ERRORS)
    companions = r'^Traceback \(most recent|^File "|^(?:import|from) \w+'

    def explain(self, text: str, command: str) -> Explanation:
        findings = [
            replace(finding, evidence=lines)
            for pattern, finding in _ERRORS.items()
            if (lines := lines_with(pattern, text, 1))
        ]
        return Explanation({"errors": [one.subject or one.rule for one in findings]}, [], findings)
