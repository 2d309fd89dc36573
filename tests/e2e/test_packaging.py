import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from helpers import SCRIPTS_DIRECTORY

PROJECT_DIRECTORY = Path(__file__).resolve().parents[2]


def list_imported_modules(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "wikilinker", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_wheel_contains_every_source_file_in_one_top_level_package(tmp_path):
    if not (uv := shutil.which("uv", path=SCRIPTS_DIRECTORY)):
        pytest.skip("uv is not installed in this environment")
    ignore_generated_files = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
    source = shutil.copytree(PROJECT_DIRECTORY, tmp_path / "source", ignore=ignore_generated_files)
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, source], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packaged_names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    directories_by_package = {"wikilinker": source / "src/wikilinker"}
    directories_by_package |= {f"wikilinker/{name}": source / name for name in ("flows", "tasks", "deployments")}
    assert packaged_names == {
        f"{package}/{path.relative_to(directory)}"
        for package, directory in directories_by_package.items()
        for path in directory.rglob("*")
        if path.is_file()
    }


def test_help_imports_no_large_library():
    assert not {"numpy", "prefect", "spacy"} & list_imported_modules("--help")


def test_link_imports_no_build_library(shared_home):
    assert not {"prefect", "gensim", "sklearn"} & list_imported_modules("link", "--text", "Oslo", "--home", shared_home)
