"""Many logins at once stay below the number at which sshd drops them."""

import pytest

from jetprov.transport import login_limit
from tests.transport.servers import PATIENCE, echoes, public


@pytest.mark.parametrize("way", ["direct", "ProxyJump"])
def test_sixteen_boards_at_one_sshd_all_get_in(client, start_sshd, background, monkeypatch, way):
    # On a busy machine, a live login can take as long as a dead one.
    monkeypatch.setattr(login_limit, "_LONGEST_TURN_SECONDS", PATIENCE)
    strict = start_sshd("MaxStartups 10")
    client.trust(f"* {public(strict.host_keys['ed25519'])}")
    jump = ("-J", f"gate:{strict.port}") if way == "ProxyJump" else ()
    starts = [background(lambda: client.start(port=strict.port, ssh_args=jump)) for _ in range(16)]
    assert all(echoes(start.result(PATIENCE)) for start in starts)
    assert "MaxStartups" not in strict.logged()
