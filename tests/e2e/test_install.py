"""Installed away from the checkout, against this environment's libraries."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    copy = tmp_path_factory.mktemp("repository")
    for name in ("crdt", "storage", "protocol", "daemon", "systemd"):
        shutil.copytree(PROJECT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md"):
        shutil.copy(PROJECT / name, copy)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (
        ["init", "-q"],
        ["add", "."],
        ["commit", "-q", "--no-gpg-sign", "--no-verify", "-m", "All"],
    ):
        subprocess.run([*git, *words], check=True)
    return copy


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_and_the_units_work_from_an_installation(repository, tmp_path, source):
    requirement = f"git+file://{repository}"
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, repository], check=True)
        (requirement,) = tmp_path.glob("ramet-*.whl")
    prefix = tmp_path / "a venv"
    venv.create(prefix, symlinks=True)
    (packages,) = prefix.glob("lib/*/site-packages")
    # A plain path: the .pth files in it, such as that of an editable ramet, are not followed.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    install = ["--python", prefix / "bin/python", "install", *OFFLINE, "--ignore-installed", "--no-compile"]
    subprocess.run([*PIP, *install, requirement], check=True)
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TMPDIR": str(tmp_path)}

    def ramet(*words):
        return json.loads(
            subprocess.check_output([prefix / "bin/ramet", *words, "--json"], cwd="/", env=environment)
        )

    merged = "# Weekend\n- [x] book the train\n- meet at the stone bridge at ten\n- bring the map\n"
    assert ramet("demo")["merged"] == merged
    units = ramet("service", "install", "--dry-run")["files"]
    assert f'ExecStart="{prefix}/bin/python"' in units[f"{tmp_path}/.config/systemd/user/ramet.service"]
    assert sorted(path.name for path in packages.iterdir() if not path.suffix.endswith(("info", "pth"))) == [
        "ramet"
    ]
    for folder in ("daemon/web/static", "daemon/web/templates"):
        assert sorted(os.listdir(packages / "ramet" / folder)) == sorted(os.listdir(PROJECT / folder))


@pytest.mark.parametrize(("library", "has_iroh"), [(("glibc", "2.28"), True), (("", ""), False)])
def test_iroh_is_required_only_where_it_has_a_wheel(repository, tmp_path, library, has_iroh):
    script = (
        f"import platform, setuptools.build_meta as backend; platform.libc_ver = lambda: {library}; "
        f"backend.prepare_metadata_for_build_wheel({str(tmp_path)!r})"
    )
    subprocess.run([sys.executable, "-c", script], cwd=repository, check=True, capture_output=True)
    metadata = next(tmp_path.glob("*.dist-info/METADATA")).read_text()
    assert "Requires-Dist: trio" in metadata and ("Requires-Dist: iroh" in metadata) == has_iroh
