"""Build the plugin's zip, with the geodetect wheel inside: `python -m qgis_plugin.package [FOLDER]`."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

SOURCE = Path(__file__).resolve().parent
PROJECT = SOURCE.parent
STYLES = PROJECT / "geodetect" / "results" / "styles"  # for the formats that cannot store a style
PLUGIN_NAME = "geodetect_qgis"  # QGIS imports it by this name, which must not hide the geodetect package
SHIPPED_SUFFIXES = {".py", ".svg", ".png"}
MAX_BYTES = 25_000_000  # what plugins.qgis.org accepts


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


def build_zip(folder: Path) -> Path:
    with TemporaryDirectory() as scratch:
        wheel = build_wheel(Path(scratch))
        version = wheel.name.split("-")[1]
        staged = Path(scratch) / f"geodetect-qgis-{version}.zip"
        with ZipFile(staged, "w", ZIP_DEFLATED) as archive:
            metadata = (SOURCE / "metadata.txt").read_text(encoding="utf-8")
            archive.writestr(f"{PLUGIN_NAME}/metadata.txt", f"{metadata}version={version}\n")
            for path in (PROJECT / "LICENSE", wheel, *sorted(STYLES.glob("*.qml"))):
                archive.write(path, f"{PLUGIN_NAME}/{path.name}")
            for path in sorted(SOURCE.rglob("*")):
                if path.suffix in SHIPPED_SUFFIXES and path != SOURCE / "package.py":
                    archive.write(path, f"{PLUGIN_NAME}/{path.relative_to(SOURCE).as_posix()}")
        if (size := staged.stat().st_size) > MAX_BYTES:
            raise SystemExit(f"The zip is {size:,} bytes, and plugins.qgis.org takes {MAX_BYTES:,}. Shrink the models.")
        folder.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(staged, folder / staged.name))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Build the QGIS plugin's zip.")
    parser.add_argument("folder", nargs="?", type=Path, default=PROJECT / "dist")
    print(build_zip(parser.parse_args().folder))
