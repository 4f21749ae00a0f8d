"""A ComputeCache in a Docker volume, where it outlives its containers."""

from jetprov.errors import JetprovError, UnreadableOutput
from jetprov.modules.contract import MissingPrerequisite
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Account, Query
from jetprov.remote.steps import Run, Unless

# Any question would make systemd start a stopped Docker.
_IF_RUNNING = "systemctl -q is-active docker || { echo 'Docker is not running' >&2; exit 1; }; "
_INSPECT = 'docker volume inspect -f "{{.Driver}} {{len .Options}} {{.Mountpoint}}" "$0"'
_FUTURE = 'docker info -f "local 0 {{.DockerRootDir}}/volumes/$0/_data"'


def creation(name: str) -> Unless:
    """An empty volume is no change, and no undo removes it."""
    create = Run(["sh", "-c", f'{_IF_RUNNING}docker volume create "$0"', name], label="docker volume create")
    return Unless(create, Query(["sh", "-c", _IF_RUNNING + _INSPECT, name]))


def folder(board: Reader, name: str) -> str:
    said = board.get(
        Query(
            [
                "sh",
                "-c",
                f'{_IF_RUNNING}found=$({_INSPECT} 2>/dev/null) || found=$({_FUTURE}) && echo "$found"',
                name,
            ]
        )
    )
    if not said.ok:
        raise MissingPrerequisite(said.summary("docker"), "Install and start Docker first.")
    match said.stdout.strip().split(" ", 2):
        case ["local", "0", path]:
            return path
        case [_, options, _] if options.isdecimal():
            raise JetprovError(f"the volume {name} is mounted from elsewhere", "Give that folder as 'dest'.")
    raise UnreadableOutput("docker volume inspect", said.stdout)


def owner(uid: int) -> Account:
    """The board need not have a container's user."""
    return Account(name=f"the user {uid}", uid=uid, gid=uid, home="/nonexistent")
