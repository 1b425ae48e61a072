"""Other people's data, which is kept outside the project."""

import os
import tarfile
from pathlib import Path

import pytest

DATA = Path(os.environ.get("RAMET_TEST_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}; set RAMET_TEST_DATA to the folder that holds it")
    return DATA / name


def unpack(name, target):
    with tarfile.open(data_file(name)) as archive:
        archive.extractall(target, filter="data")
    return target
