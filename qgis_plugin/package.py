"""Build the plugin's zip: `python -m qgis_plugin.package [FOLDER]`.

By default the zip holds geodetect's wheel, and is for installing by hand. plugins.qgis.org takes no binaries and no
non-commercial weights, so with `--wheel-folder` the wheel is left beside the zip, to be published at that address.
"""

import argparse
import hashlib
import io
import shutil
import subprocess
import sys
from collections.abc import Mapping
from configparser import ConfigParser
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

SOURCE = Path(__file__).resolve().parent
PROJECT = SOURCE.parent
STYLES = PROJECT / "geodetect" / "results" / "styles"  # for the formats that cannot store a style
PLUGIN_NAME = "geodetect_qgis"  # QGIS imports it by this name, which must not hide the geodetect package
SHIPPED_SUFFIXES = {".py", ".svg", ".png"}
MAX_BYTES = 25_000_000  # what plugins.qgis.org accepts
LINK_KEYS = ("homepage", "repository", "tracker")
AUTHOR_KEYS = ("author", "email", *LINK_KEYS)


def build_wheel(scratch: Path) -> Path:
    """Build from a copy, because setuptools would pack whatever an earlier build left in the project's build/."""
    shutil.copytree(PROJECT / "geodetect", scratch / "geodetect", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(PROJECT / name, scratch)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", str(scratch)]
    built = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if built.returncode:
        raise SystemExit(f"{built.stdout}\nThe wheel could not be built. Is the [dev] extra installed?")
    return next((scratch / "dist").glob("*.whl"))


def metadata_text(fields: Mapping[str, str]) -> str:
    metadata, text = ConfigParser(), io.StringIO()
    metadata.optionxform = str  # type: ignore[method-assign, assignment]  # QGIS's keys have capitals
    metadata.read(SOURCE / "metadata.txt", encoding="utf-8")
    metadata["general"].update({key: value.replace("%", "%%") for key, value in fields.items()})
    metadata.write(text, space_around_delimiters=False)
    return text.getvalue()


def build_zip(folder: Path, wheel_folder: str | None = None, about_author: Mapping[str, str] | None = None) -> Path:
    """`wheel_folder` is a URL. `about_author` has keys of `AUTHOR_KEYS`."""
    with TemporaryDirectory() as scratch:
        wheel = build_wheel(Path(scratch))
        version = wheel.name.split("-")[1]
        fields = {**(about_author or {}), "version": version}
        if wheel_folder:  # with the hash, so that Install takes this very file and no other
            fields["wheel"] = (
                f"{wheel_folder.rstrip('/')}/{wheel.name}#sha256={hashlib.sha256(wheel.read_bytes()).hexdigest()}"
            )
        staged = Path(scratch) / f"geodetect-qgis-{version}{'-for-upload' if wheel_folder else ''}.zip"
        with ZipFile(staged, "w", ZIP_DEFLATED) as archive:
            archive.writestr(f"{PLUGIN_NAME}/metadata.txt", metadata_text(fields))
            for path in (PROJECT / "LICENSE", *sorted(STYLES.glob("*.qml")), *([] if wheel_folder else [wheel])):
                archive.write(path, f"{PLUGIN_NAME}/{path.name}")
            for path in sorted(SOURCE.rglob("*")):
                if path.suffix in SHIPPED_SUFFIXES and path != SOURCE / "package.py":
                    archive.write(path, f"{PLUGIN_NAME}/{path.relative_to(SOURCE).as_posix()}")
        if (size := staged.stat().st_size) > MAX_BYTES:
            raise SystemExit(f"The zip is {size:,} bytes, and plugins.qgis.org takes {MAX_BYTES:,}. Shrink the models.")
        folder.mkdir(parents=True, exist_ok=True)
        if wheel_folder:
            shutil.move(wheel, folder / wheel.name)
        return Path(shutil.move(staged, folder / staged.name))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Build the QGIS plugin's zip.")
    parser.add_argument("folder", nargs="?", type=Path, default=PROJECT / "dist")
    parser.add_argument("--wheel-folder", metavar="URL", help="where the wheel will be published")
    for key in AUTHOR_KEYS:
        parser.add_argument(f"--{key}", help="for the plugin's metadata")
    given = vars(parser.parse_args(arguments))
    about_author = {key: given[key] for key in AUTHOR_KEYS if given[key]}
    if given["wheel_folder"] and (missing := [f"--{key}" for key in AUTHOR_KEYS if key not in about_author]):
        parser.error(f"plugins.qgis.org needs {', '.join(missing)} too")
    for key in ("wheel_folder", *LINK_KEYS):
        if given[key] and not given[key].startswith(("https://", "http://")):
            parser.error(f"--{key.replace('_', '-')} must be a web address")
    print(build_zip(given["folder"], given["wheel_folder"], about_author))


if __name__ == "__main__":
    main()
