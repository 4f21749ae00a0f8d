"""The files that are saved before a bridged change, so that it has an undo."""

from collections.abc import Mapping, Sequence

from jetprov.errors import JetprovError
from jetprov.remote.reader import Reader
from jetprov.remote.reads import Resolve, Stat

# Modules that change no more than the file which one of these arguments names.
_ONE_FILE = {
    "ansible.builtin.assemble": ("dest",),
    "ansible.builtin.blockinfile": ("path", "dest", "destfile", "name"),
    "ansible.builtin.copy": ("dest",),
    "ansible.builtin.known_hosts": ("path",),
    "ansible.builtin.lineinfile": ("path", "dest", "destfile", "name"),
    "ansible.builtin.replace": ("path", "dest", "destfile", "name"),
    "community.crypto.openssh_keypair": ("path",),
    "community.crypto.openssl_privatekey": ("path",),
    "community.general.htpasswd": ("path", "dest", "destfile"),
    "community.general.ini_file": ("path", "dest"),
    "community.general.pam_limits": ("dest",),
    "community.general.xml": ("path", "dest", "file"),
}
_DEFAULTS = {
    "ansible.builtin.known_hosts": "~/.ssh/known_hosts",
    "community.general.pam_limits": "/etc/security/limits.conf",
}


def usual_files(module: str, arguments: Mapping[str, object]) -> list[str]:
    given = (str(arguments[name]) for name in _ONE_FILE.get(module, ()) if arguments.get(name))
    path = next(given, _DEFAULTS.get(module))
    # Only the module knows what it makes of a variable, or what it puts in a folder.
    if not path or "$" in path or path.endswith("/"):
        return []
    return [path, f"{path}.pub"] if module.endswith("openssh_keypair") else [path]


def files_to_save(board: Reader, named: Sequence[str], usual: Sequence[str]) -> list[str]:
    """With what each points to. It is empty if saving them would not be a whole undo."""
    asked = {
        path: (board.ask(Stat(path, follow=True)), board.ask(Stat(path)), board.ask(Resolve(path, True)))
        for path in (*named, *usual)
    }
    saved = []
    for path, (followed, itself, resolved) in asked.items():
        if followed.value and followed.value.kind != "file":
            if path in named:
                raise JetprovError(f"undo_files names {path}, which is no file", "Name each file in it.")
            if not named:
                return []
        else:
            saved += [resolved.value, *([path] if itself.value and itself.value.kind == "link" else [])]
    return list(dict.fromkeys(saved))
