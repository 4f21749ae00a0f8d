"""What differs between the userlands of JetPack 4 to 7, each set up on one board with Python 3.6."""

import re
import shlex

import pytest

from jetprov.facts.services import ServiceSurvey, split_words
from jetprov.remote.reader import Reader
from tests.gates.measuring import GPU, gate, measure, verdict

BOARDS = ("agx-xavier-32.7.4",)
UNIT = r"""
[Service]
ExecStart=/bin/sleep infinity
Environment="SPACED=a \"b\" é" "OWNER=o'neil" PLAIN=1
"""


@pytest.mark.parametrize(
    ("shown", "words"),
    [
        ("A=o'neil B=a\\b C=\"", ["A=o'neil", "B=a\\b", 'C="']),
        (r'A=1 "B=\$x \"y\" \\" "C=\n"', ["A=1", 'B=$x "y" \\', "C=\n"]),
        (r'as 1 "A=\303\251\'"', ["as", "1", "A=é'"]),
    ],
    ids=["systemd 237", "systemd 249", "busctl"],
)
def test_the_words_of_an_environment(shown, words):
    assert split_words(shown) == words


def test_a_service_has_the_variables_that_an_old_systemctl_cannot_print(shared_lab):
    [host] = shared_lab.hosts
    shared_lab.sh(host, f"cat >/etc/systemd/system/2-app.service <<'END'{UNIT}END\nsystemctl daemon-reload")

    def exchange(requests):
        outputs = [shared_lab.sh(host, shlex.join(request["argv"])).stdout for request in requests]
        # As systemd 237 and 245 print it.
        old = [
            re.sub("(?m)^Environment=.*", "Environment=[unprintable] OWNER=o'neil PLAIN=1", one)
            for one in outputs
        ]
        return [{"value": {"code": 0, "stdout": one, "stderr": "", "timed_out": False}} for one in old]

    service = ServiceSurvey(Reader(exchange, None), "2-app").service()
    assert service.environment == {"SPACED": 'a "b" é', "OWNER": "o'neil", "PLAIN": "1"}


def test_another_user_does_not_work_in_a_home_that_is_closed_to_it(work):
    work.sh("chmod 750 ~nvidia; useradd -m camera")
    play = work.playbook("""
        - {command: pwd -P, become_user: camera, register: other}
        - {command: pwd -P, become_user: nobody, register: homeless}
        - {command: pwd -P, become_user: nvidia, register: own}
        - assert: {that: "other.stdout ~ homeless.stdout ~ own.stdout == '/home/camera//home/nvidia'"}
        """)
    work.apply(play).expect(0)


def test_python_3_6_opens_paths_that_are_not_ascii(work):
    work.sh(f"cp {GPU} /opt/app/modèle.engine")
    gates = measure(work, work.lab.hosts[0], room=gate("gpu_contexts", "/opt/app/modèle.engine", min=1))
    assert verdict(gates["room"]) == ("passed", 1)
    work.declare()
    work.apply(work.playbook("- wait_for: {path: /opt/app/modèle.engine, timeout: 1}")).expect(0)
