import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jetprov.errors import InputError, JetprovError, UnreadableOutput
from jetprov.facts.onboard.docker_api import full_name
from jetprov.modules.docker._container_arguments import ContainerArguments
from jetprov.modules.docker._container_spec import Spec
from jetprov.modules.docker._containers import Container
from jetprov.modules.docker._packed import contents_of, from_archive
from jetprov.modules.docker._sending import needs_of
from jetprov.modules.docker.docker_compose_v2 import outdated_in
from jetprov.modules.docker.jetson_docker import settings_in
from jetprov.parsing.arguments import validate
from tests.modules.docker.boards import layered


def arguments(**given):
    return validate(ContainerArguments, {"name": "app", **given}, origin=None, what="docker_container")


def differences(has, wanted):
    config = Spec(arguments(**has), {}).body("app")
    state = {"Running": True, "StartedAt": "", "Status": "running", "ExitCode": 0}
    rest = {"Id": "1", "Name": "/app", "Image": "", "State": state, "NetworkSettings": {}, "Mounts": []}
    container = Container.model_validate({"HostConfig": config.pop("HostConfig"), "Config": config, **rest})
    return Spec(arguments(**wanted), {}).differences(container, ["PATH=/bin"])


STRICT = {"comparisons": {"*": "strict"}}


@pytest.mark.parametrize(
    ("has", "wanted", "differing"),
    [
        ({"env": {"A": "1", "B": "2"}}, {"env": {"A": 1}}, []),
        ({"env": {"A": "1", "B": "2"}}, {"env": {"A": 1}, **STRICT}, ["env"]),
        ({"env": {"A": "1", "PATH": "/bin"}}, {"env": {"A": 1}, **STRICT}, []),
        ({"env": {"A": "1"}}, {"env": {"A": 2}, "comparisons": {"env": "ignore"}}, []),
        ({"command": "a b"}, {"command": ["b", "a"]}, ["command"]),
        ({"command": "a 'b c'"}, {"command": ["a", "b c"]}, []),
        ({"volumes": "data:/data:rw"}, {"volumes": "data:/data"}, []),
        ({"volumes": "data:/data"}, {"volumes": "data:/data:ro"}, ["volumes"]),
        ({"ports": "0.0.0.0:80-81:90-91"}, {"ports": ["80:90", "81:91/tcp"], **STRICT}, []),
        ({"ports": "80:90"}, {"ports": "127.0.0.1:80:90"}, ["published_ports"]),
        ({"ports": "80:90"}, {"ports": [], "comparisons": {"ports": "strict"}}, ["published_ports"]),
        ({"capabilities": "CAP_NET_ADMIN"}, {"capabilities": "net_admin"}, []),
        ({}, {"restart_policy": False, "privileged": False}, []),
        ({"privileged": True}, {"privileged": False}, ["privileged"]),
        ({"restart_policy": "always"}, {"restart_policy": "no"}, ["restart_policy"]),
        ({"memory": "1G"}, {"memory": "1024m"}, []),
        ({"runtime": "runc", "privileged": True}, {"runtime": "nvidia"}, ["runtime"]),
    ],
)
def test_what_counts_as_a_difference(has, wanted, differing):
    assert list(differences(has, wanted)) == differing


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"image": "--privileged"}, "is not an image"),
        ({"image": "App:1"}, "is not an image"),
        ({"name": "a/b"}, "not the name of a container"),
        ({"ports": "80:99999"}, "no port"),
        ({"ports": "80-82:80-81"}, "differ in length"),
        ({"volumes": "./data:/data"}, "absolute path"),
        ({"memory": "much"}, "not a size"),
        ({"comparisons": {"evn": "strict"}}, "no argument"),
    ],
)
def test_a_bad_argument_is_named(given, complaint):
    with pytest.raises(InputError, match=complaint):
        arguments(**given)


@pytest.mark.parametrize(
    ("reference", "full"),
    [
        ("ubuntu", "docker.io/library/ubuntu:latest"),
        ("index.docker.io/team/app:1", "docker.io/team/app:1"),
        ("localhost:5000/app", "localhost:5000/app:latest"),
        ("nvcr.io/nvidia/l4t-base:r36.2.0@sha256:ab", "nvcr.io/nvidia/l4t-base@sha256:ab"),
    ],
)
def test_a_reference_has_one_full_name(reference, full):
    assert full_name(reference) == full


def test_a_dry_run_that_is_not_understood_is_no_pass():
    said = " DRY-RUN MODE -  Container p-a-1  Running\n DRY-RUN MODE -  Container p-b-1  Recreate\n"
    assert outdated_in(said) == {"p-b-1"}
    with pytest.raises(UnreadableOutput):
        outdated_in(said.replace("Recreate", "Superseded"))


_LAYERS = st.lists(st.sampled_from("abcdef"), max_size=5)


@given(_LAYERS, st.dictionaries(st.sampled_from("XYZ"), _LAYERS))
def test_every_layer_is_reused_borrowed_or_sent_and_none_that_the_board_has_is_sent(layers, held):
    needs = needs_of(layers, held)
    assert set(needs.missing) == set(layers).difference(*held.values())
    assert all(set(given) <= set(held[image]) for image, given in needs.donors.items())
    supplied = set(needs.missing).union(*needs.donors.values())
    for count, layer in enumerate(layers, 1):
        assert layer in supplied or any(own[:count] == layers[:count] for own in held.values())


def test_a_damaged_layer_is_neither_sent_nor_kept(tmp_path):
    (path := tmp_path / "app.tar").write_bytes(layered(b"content").replace(b"content", b"damaged"))
    image = from_archive(path, contents_of(path), "app:1")
    with pytest.raises(JetprovError, match="checksum"):
        image.layer(image.layers[0], tmp_path / "cache")
    assert list((tmp_path / "cache").iterdir()) == []


@pytest.mark.parametrize("data", [b"", b"not a tar file", layered(b"content")[:5000]], ids=len)
def test_what_is_no_image_archive_is_named(tmp_path, data):
    (tmp_path / "app.tar").write_bytes(data)
    with pytest.raises(ValueError, match="is not an image archive"):
        contents_of(tmp_path / "app.tar")


def test_daemon_json_is_read_as_people_save_it():
    assert settings_in(b"") == {}
    assert settings_in(b'\xef\xbb\xbf{\r\n"debug": true}\r\n') == {"debug": True}
    for broken in ('{"debug": true,}', "[]", json.dumps({"runtimes": []})):
        with pytest.raises(JetprovError, match="is not valid"):
            settings_in(broken.encode())
