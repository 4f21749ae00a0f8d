"""Measurements that a change must not break. One kind a file, all on the contract in `contract.py`."""

# The file of each name, so that a run imports only the files that it uses.
FILES = {
    "command": "command",
    "dla_active": "dla_active",
    "dla_contexts": "dla_contexts",
    "engine_loads": "engine_loads",
    "gpu_contexts": "gpu_contexts",
    "http": "http",
    "latency": "latency",
    "no_jit": "no_jit",
    "profile_switch": "profile_switch",
    "resources": "resources",
    "service": "service",
    "startup_time": "startup_time",
}
