"""The package's own structure."""

import ast
import graphlib
from pathlib import Path

import gpudibs


def imported_by(path: Path) -> set[str]:
    """The sibling modules, wherever in the file they are imported."""
    nodes = ast.walk(ast.parse(path.read_text()))
    relative = [n for n in nodes if isinstance(n, ast.ImportFrom) and n.level]
    return {node.module or name.name for node in relative for name in node.names}


def test_no_modules_import_each_other_in_a_circle() -> None:
    files = Path(gpudibs.__file__).parent.glob("*.py")
    graph = {path.stem: imported_by(path) for path in files}
    assert "_lease" in graph["_pool"]
    graphlib.TopologicalSorter(graph).prepare()
