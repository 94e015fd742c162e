"""Runs in QGIS: finds enum members that the plugin names without their enum, which Qt 6 does not allow."""

import ast
import enum
import sys
from pathlib import Path

from window import PLUGIN


def unscoped():
    found = []
    for module in [module for name, module in sys.modules.items() if name.startswith(f"{PLUGIN}.")]:
        for node in ast.walk(ast.parse(Path(module.__file__).read_text(encoding="utf-8"))):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
                owner = getattr(module, node.value.id, None)
                member = getattr(owner, node.attr, None) if isinstance(owner, type) else None
                is_member = isinstance(member, enum.Enum) or type(type(member)).__name__ == "enumtype"
                if is_member and type(member) is not owner:
                    found.append(f"{module.__name__}: {ast.unparse(node)}")
    return found
