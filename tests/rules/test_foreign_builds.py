"""What the two rules about other builds than NVIDIA's read on a board."""

BOARDS = ("orin-nano-36.4.3",)
SETUP = """
torch() { mkdir -p $1/torch; printf '%s\\n' "__version__ = '2.5.0'" "$2" >$1/torch/version.py; }
torch /usr/local/lib/python3.10/dist-packages "cuda: Optional[str] = '12.6'"
torch /opt/app/venv/lib/python3.10/site-packages 'cuda: Optional[str] = None'
torch /home/nvidia/.local/lib/python3.10/site-packages 'cuda = None'
for name in libnvidia-compute-535 libnvidia-container1; do
    mkdir -p /run/$name/DEBIAN
    printf '%s\\n' "Package: $name" 'Version: 1' 'Architecture: all' >/run/$name/DEBIAN/control
    dpkg-deb -b /run/$name && dpkg -i /run/$name.deb
done
"""


def test_an_audit_finds_a_torch_without_cuda_and_the_desktop_driver(work):
    work.sh(SETUP)
    findings = work.run("audit").host["findings"]
    assert [one["message"] for one in findings if one["rule"] == "desktop-driver"] == [
        "the desktop driver can hide the BSP's: libnvidia-compute-535"
    ]
    assert {one["subject"] for one in findings if one["rule"] == "torch-without-cuda"} == {
        "/opt/app/venv/lib/python3.10/site-packages/torch",
        "/home/nvidia/.local/lib/python3.10/site-packages/torch",
    }
