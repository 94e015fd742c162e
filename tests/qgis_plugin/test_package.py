import ast
import hashlib
import json
import re
import subprocess
import sys
from configparser import ConfigParser
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pytest

from geodetect import __version__
from geodetect.models.loading import bundled_path
from qgis_plugin import package

AUTHOR = {"author": "Zoë", "email": "zoe@example.org"} | {
    key: f"https://example.org/{key}" for key in package.LINK_KEYS
}
AUTHOR_OPTIONS = [f"--{key}={value}" for key, value in AUTHOR.items()]


@pytest.fixture(scope="module")
def files(plugin_zip):
    with ZipFile(plugin_zip) as archive:
        assert {name.split("/")[0] for name in archive.namelist()} == {"geodetect_qgis"}
        return {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}


@pytest.fixture(scope="module")
def for_upload(tmp_path_factory):
    """The folder that holds the zip for plugins.qgis.org, that zip unpacked, and the wheel."""
    folder = tmp_path_factory.mktemp("upload")
    package.main([str(folder), "--wheel-folder=https://example.org/my%20files/", *AUTHOR_OPTIONS])
    with ZipFile(folder / f"geodetect-qgis-{__version__}-for-upload.zip") as archive:
        archive.extractall(folder)
    return folder


def test_the_zip_for_upload_meets_the_plugin_repositorys_rules(for_upload):
    [plugin] = (path for path in for_upload.iterdir() if path.is_dir())
    names = {path.relative_to(plugin).as_posix() for path in plugin.rglob("*") if path.is_file()}
    assert plugin.name.isidentifier() and "plugin" not in plugin.name
    assert not [name for name in names if re.search(r"__pycache__|\.\.|(^|/)\.", name)]
    assert {Path(name).suffix for name in names} == {"", ".py", ".txt", ".qml", ".svg", ".png"}  # so, no binary
    parser = ConfigParser()
    parser.optionxform = str
    parser.read(plugin / "metadata.txt", encoding="utf-8")
    metadata = dict(parser["general"])
    assert all(metadata[key] for key in ("name", "description", "about", "qgisMinimumVersion"))
    assert {key: metadata[key] for key in AUTHOR} == AUTHOR and "supportsQt6" not in metadata
    assert (metadata["version"], metadata["hasProcessingProvider"]) == (__version__, "yes")
    assert "External dependency" in metadata["about"]
    assert {"__init__.py", "LICENSE", metadata["icon"]} <= names
    [wheel] = for_upload.glob("*.whl")
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    assert metadata["wheel"] == f"https://example.org/my%20files/{wheel.name}#sha256={digest}"


def test_the_plugin_repositorys_scanners_find_nothing(for_upload):
    def scan(*arguments):
        return subprocess.run([sys.executable, "-m", *arguments], cwd=for_upload, capture_output=True, text=True)

    bandit = scan("bandit", "--quiet", "--recursive", "geodetect_qgis")
    assert bandit.returncode == 0, bandit.stdout + bandit.stderr
    secrets = scan("detect_secrets", "scan", "--no-verify", "--all-files", "geodetect_qgis")
    assert json.loads(secrets.stdout)["results"] == {}


def test_a_zip_for_upload_needs_the_authors_links(tmp_path, capsys):
    with pytest.raises(SystemExit):
        package.main([str(tmp_path), "--wheel-folder=https://example.org", *AUTHOR_OPTIONS[:-1]])
    assert "needs --tracker too" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_the_wheel_inside_holds_every_model(files):
    with ZipFile(BytesIO(files[f"geodetect-{__version__}-py3-none-any.whl"])) as wheel:
        packed = {name.rpartition("/")[2] for name in wheel.namelist() if name.endswith(".safetensors")}
    assert packed == {path.name for path in bundled_path("tpp").parent.glob("*.safetensors")}


def test_the_plugin_needs_only_qgis_and_python_3_9(files):
    imported = set()
    for name in (name for name in files if name.endswith(".py")):
        for node in ast.walk(ast.parse(files[name], feature_version=(3, 9))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.split(".")[0])
    assert imported - sys.stdlib_module_names == {"qgis", "processing", "osgeo"}


def test_a_zip_past_the_size_limit_is_not_written(tmp_path, monkeypatch):
    wheel = tmp_path / "geodetect-1.0-py3-none-any.whl"
    wheel.touch()
    monkeypatch.setattr(package, "build_wheel", lambda scratch: wheel)
    monkeypatch.setattr(package, "MAX_BYTES", 1000)
    with pytest.raises(SystemExit, match="takes 1,000"):
        package.build_zip(tmp_path / "dist")
    assert not (tmp_path / "dist").exists()


def test_every_enum_is_scoped_as_qt_6_needs(qgis):
    assert qgis.call("enums.unscoped") == []
