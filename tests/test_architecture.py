"""Rules of docs/architecture.md that import-linter cannot hold."""

import ast
import re
from collections import Counter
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


def test_no_two_classes_share_a_name():
    trees = modules("framework", "plugins", "systems").values()
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
