"""Libraries and workloads for lab boards."""

import subprocess

from inventory.lab.make_payload import make_container, make_gpu_library

RESET = (
    "rm -rf /opt/jetprov /home/nvidia/.nv /root/.nv /etc/ld.so.conf.d/000-jetprov-* "
    "/var/lib/jetson-lab/other-cache-format; ldconfig"
)
# Opens each library with dlopen, as GStreamer does, and exits with the first error.
APP = """\
#!/usr/bin/python3
import ctypes, sys
for name in sys.argv[1:]:
    code = ctypes.CDLL("lib%s.so" % name).launch()
    if code:
        sys.exit("%s: status=%d" % (name, code))
print("pipeline is playing")
"""


def gpu_library(folder, name, **code):
    return make_gpu_library(folder / f"lib{name}.so", make_container(f"{name}_kernel", **code))


def compile_c(path, source, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-xnone", "-o", path, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def install(work, path, text, host=None):
    work.sh(f"cat > {path} <<'END'\n{text}END\nchmod 755 {path}", host)


def install_service(work, lines, host=None):
    install(work, "/etc/systemd/system/app.service", f"[Service]\n{lines}\n", host)
    work.sh("rm -rf /etc/systemd/system/app.service.d; systemctl daemon-reload; systemctl restart app", host)


def failure(host):
    """What a failed task said, with its remedy."""
    (task,) = [task for task in host["tasks"] if task["status"] == "failed"]
    return f"{task['message']}\n{task['remedy']}"


def rules(report):
    return [finding["rule"] for finding in report["findings"]]
