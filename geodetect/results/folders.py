"""Takes the sender's folders out of what is made to be sent on."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PureWindowsPath

from geodetect.results.schema import SCHEMA_OF, Layers

_SCENE_FIELDS = ("scene", "scene_before", "scene_after")
_ADDRESS = re.compile(r"(?!file:)\w{2,}://", re.IGNORECASE)
# The folders of an absolute path. They may hold spaces, but none ends as the words before another path do.
_FOLDERS = re.compile(r"""(?<![^\s'"(=`])(?:file://|[A-Za-z]:)?[/\\]+(?:[^/\\]*[^/\\\s'"(:=`][/\\]+)+""")


def short_names(scenes: Iterable[str]) -> dict[str, str]:
    """An address stays whole, and a path becomes its file's name, with a number where several share one."""
    names, taken = {}, Counter[str]()
    for scene in sorted(set(scenes)):
        name = scene if _ADDRESS.match(scene) else PureWindowsPath(scene).name  # which splits at either kind of slash
        taken[name] += 1
        names[scene] = name if taken[name] == 1 else f"{name} ({taken[name]})"
    return names


def text_without_folders(text: str) -> str:
    return _FOLDERS.sub("", text)


def without_folders(layers: Layers) -> Layers:
    """Only our own fields are touched: a zone or a site may have a `scene` of the user's."""
    fields = {
        title: [name for name in _SCENE_FIELDS if name in layer and name in SCHEMA_OF[title].fields]
        for title, layer in layers.items()
    }
    names = short_names(
        scene for title, layer in layers.items() for name in fields[title] for scene in layer[name].dropna().unique()
    )
    return {
        title: layer.assign(**{name: layer[name].map(names).astype(object) for name in fields[title]})
        for title, layer in layers.items()
    }
