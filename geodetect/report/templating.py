"""The templates of the report and of the KMZ. Whatever goes into one is escaped, unless it is marked as markup."""

import re
from functools import cache
from pathlib import Path

import jinja2
from markupsafe import Markup


def _css_string(text: str) -> Markup:
    return Markup('"' + re.sub(r"[^\w ]", lambda match: f"\\{ord(match[0]):x} ", text) + '"')


@cache
def template(name: str) -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"css_string": _css_string, "grouped": "{:,}".format}
    return environment.get_template(name)
