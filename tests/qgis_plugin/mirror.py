"""Small stand-ins for what an installation downloads: uv's wheel, geodetect's wheel and a Python."""

import json
import platform
import sys
import sysconfig
import tarfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from zipfile import ZipFile

from uv import find_uv_bin

from geodetect import __version__

WHEEL_NAME = f"geodetect-{__version__}-py3-none-any.whl"
SCANS = "open(sys.argv[-1], 'w').close()"
THIS_PYTHON = "{}.{}".format(*sys.version_info)


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def write_wheel(path, files, metadata="", tag="py3-none-any"):
    name, version = path.name.split("-")[:2]
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}",
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        "entry_points.txt": "[console_scripts]\ngeodetect = small:main\n",
        "RECORD": "",
    }
    with ZipFile(path, "w") as wheel:
        for member, content in (files | {f"{name}-{version}.dist-info/{key}": about[key] for key in about}).items():
            wheel.writestr(member, content)
    return path


def write_small_geodetect(folder, on_scan=SCANS, metadata=""):
    """It has no dependencies, answers --version, and otherwise runs `on_scan`."""
    on_version = f"if '--version' in sys.argv: return print('geodetect {__version__}')"
    code = f"import sys\ndef main():\n    {on_version}\n    {on_scan}"
    return write_wheel(
        folder / WHEEL_NAME, {"small.py": code}, f"Provides-Extra: dask\nProvides-Extra: torch\n{metadata}"
    )


def offline_variables(folder):
    """pip and uv then get all from that folder, in which this puts the uv of the tests' own environment."""
    uv = Path(find_uv_bin())
    write_wheel(folder / "uv-0.14.0-py3-none-any.whl", {f"uv-0.14.0.data/scripts/{uv.name}": uv.read_bytes()})
    (folder / "uv.toml").write_text(f"no-index = true\nfind-links = [{json.dumps(str(folder))}]\n")
    pip = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": folder.as_uri()}
    return pip | {"UV_CONFIG_FILE": str(folder / "uv.toml")} | python_mirror(folder)


def python_mirror(folder, url=None):
    """uv then knows of one Python to fetch, at `url`, or of none."""
    machine = {"amd64": "x86_64", "arm64": "aarch64"}.get(platform.machine().lower(), platform.machine())
    entry = {
        **dict(zip(("major", "minor", "patch"), sys.version_info, strict=False)),
        "name": "cpython",
        "arch": {"family": machine, "variant": None},
        "os": platform.system().lower(),
        "libc": "gnu" if sys.platform == "linux" else "none",
        "url": url,
    }
    (folder / "pythons.json").write_text(json.dumps({"mirrored": entry} if url else {}))
    return {"UV_PYTHON_DOWNLOADS_JSON_URL": str(folder / "pythons.json")}


def pack_this_python(path):
    """In the layout of the builds that uv fetches."""
    prefix, library = Path(sys.base_prefix), Path(sysconfig.get_path("stdlib"))
    if sys.platform == "win32":
        members = [*prefix.glob("*.dll"), *prefix.glob("*.exe"), *prefix.glob("Library/bin"), prefix / "DLLs", library]
    else:
        own = [path for name in ("ssl", "crypto", "sqlite3", "ffi", "z") for path in prefix.glob(f"lib/lib{name}.*")]
        members = [prefix / "bin" / f"python{THIS_PYTHON}", library, *own]  # a conda Python brings those libraries

    def needed(member):
        name = member.name.rpartition("/")[2]
        return None if name in ("site-packages", "test", "__pycache__") or name.startswith("config-") else member

    with tarfile.open(path, "w:gz", compresslevel=0, dereference=True) as archive:
        for member in members:
            archive.add(member, f"python/{member.relative_to(prefix).as_posix()}", filter=needed)
