# mypy: allow-untyped-defs
"""Start real QGIS on a virtual screen, in a new profile, and call the functions of `inside/` in it."""

import json
import os
import select
import shutil
import subprocess
import sys
from pathlib import Path

INSIDE = Path(__file__).parent / "inside"
GEODETECT = str(Path(sys.executable).parent / "geodetect")

# QGIS's own look-ups are off, under their old and new names. Whatever else it asked for would reach only the proxy.
SETTINGS = """
[core]
NewsFeed\\httpsfeedqgisorg\\disabled=true
httpsfeedqgisorg\\disabled=true
[qgis]
checkVersion=false
allowVersionCheck=false
[app]
plugin_installer\\checkOnStart=false
[plugin-manager]
automatically-check-for-updates=false
[fonts]
downloadMissingFonts=false
[proxy]
proxyEnabled=true
proxyType=HttpProxy
proxyHost=127.0.0.1
proxyPort={port}
noProxyUrls=http://127.0.0.1
"""


def qgis_program(name):
    """QGIS's program of that name on PATH, past Debian's wrapper script."""
    found = shutil.which(name)
    return shutil.which(f"{found}.bin") or found


def why_qgis_cannot_run():
    if missing := [name for name in ("qgis", "qgis_process", "Xvfb") if not shutil.which(name)]:
        return f"not on PATH: {', '.join(missing)} (Debian: apt-get install qgis python3-qgis python3-venv xvfb)"
    return None


class Desktop:
    def __init__(self, home, proxy_port):
        self.home = home
        self.profile = home / "profiles" / "default"
        (self.profile / "QGIS").mkdir(parents=True)
        for major in (3, 4):
            (self.profile / "QGIS" / f"QGIS{major}.ini").write_text(SETTINGS.format(port=proxy_port))
        program = qgis_program("qgis")
        self.environment = {
            **os.environ,
            # An embedded Python takes its library from the first python3 on PATH, which must not be the venv's.
            # The last folder has the Python that Set Up looks for.
            "PATH": os.pathsep.join([str(Path(program).parent), os.defpath, str(Path(sys.base_prefix, "bin"))]),
            "QT_QPA_PLATFORM": "offscreen",
            "QGIS_CUSTOM_CONFIG_PATH": str(home),
            "XDG_RUNTIME_DIR": str(home),
            "GEODETECT_CACHE": str(home / "imagery-cache"),
            "TZ": "America/Denver",  # times are stored in UTC, and QGIS must not shift them
            "TMPDIR": str(home),
            "GEODETECT_EXE": GEODETECT,
        }
        # qgis_process runs on Qt's offscreen platform. The desktop program crashes there, for want of a clipboard.
        screen = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1400x900x24"]
        self.screen = subprocess.Popen(screen, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        on_screen = {"QT_QPA_PLATFORM": "xcb", "DISPLAY": f":{self.screen.stdout.readline().strip()}"}
        reading, writing = os.pipe()
        self.log = home / "qgis.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [program, "--nologo", "--noversioncheck", "--profiles-path", home, "--code", INSIDE / "serve.py"],
                env={**self.environment, **on_screen, "INSIDE_FOLDER": str(INSIDE), "REPLY_DESCRIPTOR": str(writing)},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[writing],
                text=True,
            )
        os.close(writing)
        self.replies = os.fdopen(reading)

    def call(self, function, *arguments, timeout_s=90, **keywords):
        """Run `module.function` of `inside/` on QGIS's main thread. Arguments and result travel as JSON."""
        print(json.dumps([function, arguments, keywords], default=str), file=self.process.stdin, flush=True)
        if not select.select([self.replies], [], [], timeout_s)[0]:
            self.process.kill()
        line = self.replies.readline()
        if not line:
            raise RuntimeError(f"QGIS crashed or hung in {function}:\n{self.log.read_text()[-4000:]}")
        reply = json.loads(line)
        if reply["errors"]:
            raise RuntimeError(f"in QGIS, during {function}:\n" + "\n".join(reply["errors"]))
        return reply["result"]

    def qgis_process(self, *arguments):
        command = [qgis_program("qgis_process"), *map(str, arguments)]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, timeout=180)

    def close(self):
        self.process.kill()
        self.process.communicate()
        self.replies.close()
        self.screen.terminate()
        self.screen.communicate()
