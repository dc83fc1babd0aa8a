import ast
import re
import subprocess
import sys
from pathlib import Path

import bbb

NEW_PACKAGES = """
import sys, torch, tqdm
packages = lambda: {name.partition(".")[0] for name in sys.modules}
before = packages()
import bbb
print(*sorted(packages() - before - sys.stdlib_module_names))
"""


def test_importing_bbb_needs_nothing_beyond_torch_and_tqdm():
    result = subprocess.run([sys.executable, "-c", NEW_PACKAGES], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["bbb"]


def test_only_one_folder_touches_private_names_of_others():
    root = Path(bbb.__file__).parent
    nodes = {path: [*ast.walk(ast.parse(path.read_text()))] for path in root.rglob("*.py")}
    ours = {node.name for each in nodes.values() for node in each if isinstance(node, ast.FunctionDef)}
    found = []
    for path in (path for path in nodes if path.parent.name != "_torch"):
        for node in nodes[path]:
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) != "self":
                found += [f"{path.name}: {node.attr}"] if re.match("_[^_]", node.attr) and node.attr not in ours else []
            elif isinstance(node, ast.Import | ast.ImportFrom):
                found += re.findall(r".* torch\b.*\W_.*", ast.unparse(node))
    assert found == []
