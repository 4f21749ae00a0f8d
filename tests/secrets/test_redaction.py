import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import excerpt
from jetprov.findings import Finding
from jetprov.inventory.passwords import hide_declared_passwords
from jetprov.language.templating import Scope
from jetprov.language.values import Text
from jetprov.redaction import MASK, forget_all, hide, redact
from jetprov.report.model import HostReport, Report, TaskReport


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
