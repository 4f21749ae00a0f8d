import tarfile

import pytest


@pytest.fixture(scope="session")
def real(samples, tmp_path_factory):
    """nvcc's builds under elf/, and under caches/ what a real driver wrote for them."""
    folder = tmp_path_factory.mktemp("real")
    for name in ("caches", "elf-fixtures"):
        with tarfile.open(samples / "cuda" / f"{name}.tar.gz") as archive:
            archive.extractall(folder, filter="data")
    return folder
