"""play.yml, for pyinfra."""

from pyinfra import host
from pyinfra.facts.files import File, Sha1File
from pyinfra.facts.server import Arch, Hostname, KernelVersion, LinuxDistribution
from pyinfra.operations import apt, files, server

FIVE = range(1, 6)

for fact in (Arch, Hostname, KernelVersion, LinuxDistribution):
    host.get_fact(fact)
for n in FIVE:
    files.directory(f"/opt/bench/dir{n}", user="root", mode="755")
for n in FIVE:
    files.put("files/settings.conf", f"/opt/bench/dir{n}/copied.conf", mode="644", create_remote_dir=False)
for n in FIVE:
    files.template(
        "templates/camera.conf.j2",
        f"/opt/bench/dir{n}/rendered.conf",
        mode="640",
        create_remote_dir=False,
        jinja_env_kwargs={"trim_blocks": True},
        inventory_hostname=host.name,
    )
for n in FIVE:
    files.line("/opt/bench/lines.conf", f"^key{n}=", replace=f"key{n}=on")
for command in ("uname -r", "id -u", "hostname", "cat /opt/bench/lines.conf", "ls /opt/bench"):
    server.shell(command)
for n in range(1, 4):
    for fact in (File, Sha1File):
        host.get_fact(fact, f"/opt/bench/dir{n}/copied.conf")
for package in ("sudo", "openssh-server"):
    apt.packages([package])
