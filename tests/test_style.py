"""The rules of the source that ruff cannot check."""

import ast
import re
from collections import defaultdict
from pathlib import Path

import pytest

import dwellgrid

SOURCE = Path(dwellgrid.__file__).parent
PARTS = sorted(path for path in SOURCE.iterdir() if path.suffix == ".py" or any(path.glob("*.py")))
each_part = pytest.mark.parametrize("part", PARTS, ids=lambda path: path.stem)


def modules(part):
    for path in [part] if part.is_file() else sorted(part.rglob("*.py")):
        yield path.relative_to(SOURCE), ast.parse(path.read_text("utf-8"))


def public_functions(module):
    """Give the functions and methods that other modules can call."""
    classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
    methods = [node for each in classes if not each.name.startswith("_") for node in each.body]
    for node in [*module.body, *methods]:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            yield node


def undocumented(function):
    """Name what a docstring lacks. One with no parameters may give its result in its first line."""
    docstring = ast.get_docstring(function) or ""
    arguments = [node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)]
    parameters = [name for name in arguments if name not in ("self", "cls")]
    headings = " ".join(re.findall(r"^(\S.*?) : ", docstring, re.MULTILINE))
    lacking = [name for name in parameters if name not in re.findall(r"\w+", headings)]
    gives_nothing = ast.unparse(function.returns) in ("None", "NoReturn")
    if parameters and not gives_nothing and not re.search(r"(Returns|Yields)\n-+\n", docstring):
        lacking.append("its result")
    return lacking


@each_part
def test_public_functions_describe_their_parameters_and_result(part):
    faults = [
        f"{path}:{function.lineno} {function.name} lacks {', '.join(lacking)}"
        for path, module in modules(part)
        for function in public_functions(module)
        if path.parts[0] != "cli" and (lacking := undocumented(function))
    ]
    assert not faults, "\n".join(faults)


@each_part
def test_a_statement_assigns_one_value(part):
    """Unpacking one value is allowed. Writing several unrelated ones side by side is not."""
    faults = [
        f"{path}:{node.lineno}"
        for path, module in modules(part)
        for node in ast.walk(module)
        if isinstance(node, ast.Assign)
        and isinstance(node.targets[0], ast.Tuple)
        and isinstance(node.value, ast.Tuple)
    ]
    assert not faults, "\n".join(faults)


def test_each_public_name_is_defined_once():
    places = defaultdict(list)
    for path, module in modules(SOURCE):
        for node in module.body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                places[node.name].append(str(path))
            elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
                places[node.targets[0].id].append(str(path))
    del places["command"]  # Each file of `cli` has one.
    twice = {name: paths for name, paths in places.items() if len(paths) > 1 and name[0] != "_"}
    assert not twice


@pytest.mark.parametrize("name", dwellgrid.__all__)
def test_each_name_that_users_call_has_an_example(name):
    assert ">>>" in getattr(dwellgrid, name).__doc__
