"""SSH's login requests (RFC 4252 and 4256), made as `ssh` makes them.

paramiko's own ask for the service again before each attempt, at which Go's server hangs up. They also sign
before the server has said that it would take it, so that ssh-agent asks the user about unrelated keys.
"""

import os
from dataclasses import dataclass

from paramiko import Message, SSHException, Transport
from paramiko.common import (
    MSG_SERVICE_ACCEPT,
    MSG_SERVICE_REQUEST,
    MSG_USERAUTH_BANNER,
    MSG_USERAUTH_FAILURE,
    MSG_USERAUTH_INFO_RESPONSE,
    MSG_USERAUTH_REQUEST,
    MSG_USERAUTH_SUCCESS,
)

from jetprov.transport.identities import Identity
from jetprov.transport.paramiko_internals import LoginMessages

_CERTIFICATE = "-cert-v01@openssh.com"
_RSA_ALGORITHMS = ("rsa-sha2-512", "rsa-sha2-256")
# By method, this means that the key would do, that the password has expired, or that questions follow.
_MSG_GO_ON = 60

_Field = bytes | str | bool | int


@dataclass(frozen=True)
class Attempt:
    # Also where the server wants another method besides.
    accepted: bool
    # What the server asked that a password does not answer.
    question: bytes = b""


class UserAuth:
    def __init__(self, transport: Transport, user: str) -> None:
        # Those that the server would take next.
        self.methods: list[str] = []
        self._messages = LoginMessages(transport)
        self._user = os.fsencode(user)

    @property
    def is_done(self) -> bool:
        return self._messages.succeeded

    def begin(self) -> None:
        """Tries the method `none`, which is all that Tailscale wants, and so learns the server's methods."""
        self._messages.send(_message(MSG_SERVICE_REQUEST, "ssh-userauth"))
        self._exchange(self._request("none"))

    def by_key(self, key: Identity) -> Attempt:
        offer = (self._algorithm(key.key_type), key.blob)
        if key.is_in_agent:
            answer = self._exchange(self._request("publickey", False, *offer))
            if isinstance(answer, Attempt):
                return answer
        request = self._request("publickey", True, *offer)
        signed = Message().add_string(self._messages.session_id).asbytes() + request.asbytes()
        try:
            signature = key.signer.sign_ssh_data(signed, offer[0])
        except (SSHException, OSError):  # the agent declined
            return Attempt(False)
        answer = self._exchange(request.add_string(signature))
        return answer if isinstance(answer, Attempt) else Attempt(False)

    def by_password(self, password: str) -> Attempt:
        answer = self._exchange(self._request("password", False, os.fsencode(password)))
        return answer if isinstance(answer, Attempt) else Attempt(False, answer.get_binary())

    def by_keyboard(self, password: str) -> Attempt:
        """The password answers the first question, and no other."""
        unused = [os.fsencode(password)]
        answer = self._exchange(self._request("keyboard-interactive", "", ""))
        while isinstance(answer, Message):
            _name, instruction, _language = answer.get_binary(), answer.get_binary(), answer.get_binary()
            count = answer.get_int()
            if count > len(unused):
                return Attempt(False, instruction + b" " + answer.get_binary())
            replies, unused = unused[:count], unused[count:]
            answer = self._exchange(_message(MSG_USERAUTH_INFO_RESPONSE, count, *replies))
        return answer

    def _algorithm(self, key_type: str) -> str:
        if key_type.removesuffix(_CERTIFICATE) != "ssh-rsa":
            return key_type
        taken = [name for name in _RSA_ALGORITHMS if name in self._messages.signature_algorithms]
        return key_type.replace("ssh-rsa", (taken or _RSA_ALGORITHMS)[0])

    def _request(self, method: str, *fields: _Field) -> Message:
        return _message(MSG_USERAUTH_REQUEST, self._user, "ssh-connection", method, *fields)

    def _exchange(self, request: Message) -> Attempt | Message:
        """How the attempt ended, or the server's message where it goes on."""
        self._messages.send(request)
        number, answer = self._messages.receive()
        while number in (MSG_SERVICE_ACCEPT, MSG_USERAUTH_BANNER):
            number, answer = self._messages.receive()
        if number == MSG_USERAUTH_SUCCESS:
            self._messages.succeeded = True
            return Attempt(True)
        if number == MSG_USERAUTH_FAILURE:
            self.methods = list(filter(None, answer.get_list()))
            return Attempt(answer.get_boolean())
        if number != _MSG_GO_ON:
            raise SSHException(f"the server sent message {number} during the login")
        return answer


def _message(number: int, *fields: _Field) -> Message:
    message = Message().add_byte(bytes([number]))
    for field in fields:
        if isinstance(field, bool):
            message.add_boolean(field)
        elif isinstance(field, int):
            message.add_int(field)
        else:
            message.add_string(field)
    return message
