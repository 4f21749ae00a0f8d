"""Declares gates by name, and measures them."""

GPU, DLA, YOLO, GROUPNORM = (
    f"/opt/models/{name}.engine" for name in ("resnet50-gpu", "resnet50-dla", "yolo-dla", "groupnorm-dla")
)
BRIEF = {"duration": 0, "iterations": 3, "warm_up_ms": 0}
TRTEXEC = "/usr/src/tensorrt/bin/trtexec"


def gate(kind, engine=None, **arguments):
    return {"type": kind, **({"engine": engine} if engine else {}), **arguments}


def declare(work, gates, **variables):
    work.declare(jetson_gates=[{"name": name, **one} for name, one in gates.items()], **variables)


def gates_of(host):
    return {one["name"]: one for one in host["gates"]}


def measure(work, host, *flags, **gates):
    declare(work, gates)
    return gates_of(work.apply("--gates", "--limit", host, *flags).host)


def verdict(one):
    return one["status"], one["measured"]
