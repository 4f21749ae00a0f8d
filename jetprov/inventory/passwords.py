"""Makes secrets of the passwords that an inventory holds in the clear."""

from collections.abc import Iterable, Mapping

from jetprov.parsing.values import source_text
from jetprov.redaction import hide, know_logins

_PASSWORDS = {
    f"ansible_{name}"
    for name in ("password", "ssh_pass", "ssh_password", "become_password", "become_pass", "sudo_pass")
}
_USERS = {"ansible_user", "ansible_ssh_user"}


def hide_passwords(passwords: Iterable[object], users: Iterable[object]) -> None:
    """Masking a password that is also a login's name would give it away wherever the name is expected."""
    texts = {source_text(password) for password in passwords if password is not None}
    know_logins(logins := set(map(source_text, users)))
    hide(list(texts - logins), is_password=True)


def hide_declared_passwords(definitions: Iterable[Mapping[str, object]], user: str | None) -> None:
    """Those of every host, since a template can read another host's. One that is a template waits."""
    found = [(name, one[name]) for one in definitions for name in (_PASSWORDS | _USERS).intersection(one)]
    passwords = (value for name, value in found if name in _PASSWORDS and "{{" not in str(value))
    hide_passwords(passwords, [user, *(value for name, value in found if name in _USERS)])
