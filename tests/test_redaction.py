import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.drift.states import shifts
from jetprov.errors import excerpt
from jetprov.facts.drift_state import storable
from jetprov.findings import Finding
from jetprov.history.states import State, packed
from jetprov.inventory.passwords import hide_declared_passwords
from jetprov.parsing.values import Text
from jetprov.parsing.yaml_loader import parse_yaml
from jetprov.redaction import MASK, forget_all, hide, redact
from jetprov.report.model import Group, HostReport, Report, TaskReport
from jetprov.report.redact import conceal
from jetprov.templating.scope import Scope


@given(st.lists(st.text("ab'\\é", min_size=8, max_size=10), min_size=1, max_size=3), st.text("ab "))
def test_no_secret_survives_however_they_overlap_or_are_quoted(secrets, around):
    forget_all()
    hide(secrets)
    shown = redact(around.join([*secrets, *map(repr, secrets)]))
    assert not any(secret in shown or repr(secret)[1:-1] in shown for secret in secrets)


def test_one_of_many_secrets_is_found():
    hide([f"password-{number:04}" for number in range(2000)])
    assert redact("a password-1234, password-x") == f"a {MASK}, password-x"


def test_a_short_secret_is_masked_only_where_it_stands_alone():
    hide("nvidia")
    public = "/opt/nvidia nvidia-l4t-core nvidia.com"
    assert redact(f"{public} pw=nvidia, 'nvidia'.") == f"{public} pw={MASK}, '{MASK}'."


def test_a_password_that_is_a_login_name_is_left_alone():
    hide_declared_passwords(
        [{"ansible_user": "jetson", "ansible_ssh_pass": "jetson"}, {"ansible_password": 4711}], None
    )
    assert redact("jetson 4711") == f"jetson {MASK}"


def test_a_cut_leaves_no_half_of_a_secret():
    hide("0123456789abcdef")
    assert "0123" not in excerpt("x" * 292 + "0123456789abcdef" + "x" * 900)


@pytest.mark.parametrize("secret", ["Tr0ub4dor&3", "hunt3r"])
@pytest.mark.parametrize(
    "template",
    [
        "{{ s | b64encode }}",
        "{{ ('user:' ~ s) | b64encode }}",
        "{{ ('user' + s) | hash('sha256') }}",
        "{{ s.upper() }}",
        "{{ s[1:] }}",
        "{{ s | reverse }}",
        "{{ [s] | map('upper') | first }}",
        "{{ {'k': s} | to_json | b64encode }}",
        "{{ s.encode().hex() }}",
        "{% set t = s | upper %}{{ t }}",
        "{% filter upper %}{{ s }}{% endfilter %}",
        "{{ s | password_hash('md5') }}",
    ],
)
def test_what_a_template_makes_of_a_secret_is_one(secret, template):
    hide(secret)
    assert redact(Scope({"s": secret}).render(Text(template))) == MASK


@pytest.mark.parametrize(
    "template", ["-p{{ s }}", "{{ '-p' ~ s }}", "{{ '-p%s' % s }}", "{{ '-p{}'.format(s) }}"]
)
def test_a_short_secret_inside_a_word(template):
    hide("hunt3r")
    assert "hunt3r" not in redact(Scope({"s": "hunt3r"}).render(Text(template)))


def test_what_only_stands_beside_a_secret_stays_readable():
    hide("Tr0ub4dor&3")
    scope = Scope({"users": [{"name": "alice", "password": "Tr0ub4dor&3"}]})
    shown = scope.render(Text("{{ users | map(attribute='name') | join | upper }} {{ users | to_json }}"))
    assert redact(shown) == f'ALICE [{{"name": "alice", "password": "{MASK}"}}]'
    assert redact(scope.render(Text("{{ (users[0] | dict2items)[1].key }}"))) == "password"


def test_a_report_loses_its_secrets_and_keeps_its_structure():
    hide(["failed", "camera", "token-one", "token-two"])
    task = TaskReport(name="t", module="copy", status="failed", after={"token-one": 1, "token-two": 2})
    task.diff = "-password old-token\n+token-one\n"
    report = Report(command="apply", run_id="1", hosts={"camera": HostReport(status="failed", tasks=[task])})
    report.hosts["camera"].note(Finding("rule", "error", "added later: token-two"))
    host = report.model_dump()["hosts"]["camera"]
    assert (host["status"], list(host["tasks"][0]["after"].values())) == ("failed", [1, 2])
    assert "token" not in report.to_json()


def test_a_group_names_its_hosts_as_the_report_does():
    hide("camera")
    groups = [Group(hosts=["camera"], differs={})]
    report = Report(command="facts", run_id="1", hosts={"camera": HostReport()}, groups=groups)
    assert report.groups[0].hosts == list(report.hosts)


def test_a_secret_is_found_in_every_spelling():
    scope = Scope(secrets := parse_yaml("{pin: 012345, phrase: 'it''s \\ päss'}", "vault"))
    hide(secrets)
    assert redact("012345") == MASK
    assert "päss" not in redact(str(scope.render(Text("{{ [phrase ~ '\"'] }}"))))


def test_a_vaulted_password_that_is_the_login_leaves_its_home_readable():
    hide("nvidia")
    hide_declared_passwords([{"ansible_user": "nvidia"}], None)
    shown = Scope({"user": "nvidia"}).render(Text("/home/{{ user }}/a {{ '/srv/' + user }} {{ user }}"))
    assert redact(shown) == f"/home/nvidia/a /srv/nvidia {MASK}"


def test_drift_goes_by_the_text_and_not_by_its_masks():
    def state(text):
        return State({"board": packed({"extlinux": storable(text)})}, {})

    unmasked = state("APPEND key=first-key")
    hide(["first-key", "second-key"])
    first, second = state("APPEND key=first-key"), state("APPEND key=second-key")
    assert shifts(unmasked, first) == []
    (change,) = shifts(first, second)
    assert "-key" not in change.old + change.new


def test_a_secret_that_has_become_a_number():
    hide("90817263")
    task = TaskReport(name="t", module="user", after={"item": {"uid": 90817263, "gid": 1000}})
    assert conceal(task).after == {"item": {"uid": MASK, "gid": 1000}}
