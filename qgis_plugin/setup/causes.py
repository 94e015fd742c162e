"""Why a step of the installation failed, read from what its program printed."""

from __future__ import annotations

import re

# The first that fits is taken: a refused certificate is reported as a failed connection too.
CAUSES = {
    r"No space left|not enough space|os error (28|112)\b": "The disk is full. Make room",
    r"os error 32\b|used by another process": "Its files are in use. Close the review panel and any other QGIS",
    r"Permission denied|Access is denied|Read-only file system": (
        "A file may not be written or run. Check the folder's permissions and your antivirus program"
    ),
    r"certificate": "A server's certificate is not trusted. Add your network's certificate to the system's",
    r"proxy|tunnel": "The proxy did not let the download through. Check Settings > Options > Network",
    r"Hash mismatch": "The download is not the file that this plugin was made for. Update the plugin",
    r"no (usable )?wheels|wheel for the current platform|matching platform tag": (
        "A library is not made for this computer's system or processor. Update the system, or use another computer"
    ),
    r"HTTP (status client )?error \(?40[134]": "A server refused a file. Check your mirror's address and login",
    r"dns error|Connection (refused|reset)|tcp connect|timed out|Failed to (fetch|download)|NewConnectionError": (
        "A server could not be reached. Check the network, and the proxy in Settings > Options > Network"
    ),
    r"DLL load failed.*onnxruntime": "Windows lacks the Microsoft Visual C++ Redistributable (x64). Install it",
}


class SetupError(Exception):
    """One line, with the cause and the remedy."""


def failure_of(step: str, output: list[str]) -> SetupError:
    text = " ".join(" ".join(output).split())  # uv wraps its lines
    for pattern, cause in CAUSES.items():
        if re.search(pattern, text, re.IGNORECASE):
            return SetupError(f"{step} failed. {cause}, then try again. The log has the details.")
    said = next((line.strip() for line in reversed(output) if line.strip()), "it said nothing")
    return SetupError(f"{step} failed: {said}")
