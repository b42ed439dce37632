"""Rules of docs/architecture.md that import-linter cannot hold."""

import ast
import re
from pathlib import Path

from echolens import registry

ROOT = Path(__file__).parents[1]


def modules(*folders):
    return {path: ast.parse(path.read_bytes()) for folder in folders for path in (ROOT / folder).rglob("*.py")}


def test_the_runner_and_the_report_name_no_step():
    key = re.compile(rf"({'|'.join(registry.names('step'))})(\.|$)")
    for path, tree in modules("framework/echolens/experiments", "framework/echolens/report").items():
        texts = [
            node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)
        ]
        imported = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
        assert not [*filter(key.match, texts), *(name for name in imported if name.startswith("echolens.steps."))], path
