"""recipes.py PAGE: runs the page's SQL and Python on the tables in this directory.

Checks that DuckDB, Spark and pandas agree, and prints each section's rows as JSON.
"""

import ast
import json
import re
import sys
from pathlib import Path
from typing import Any

scope: dict[str, Any] = {}


def run(code: str) -> object:
    """Returns the value of the last line, as a notebook would."""
    module = ast.parse(code)
    last = module.body.pop() if isinstance(module.body[-1], ast.Expr) else None
    exec(compile(module, "recipe", "exec"), scope)
    return eval(ast.unparse(last), scope) if last else None


results = {}
for section in Path(sys.argv[1]).read_text(encoding="utf-8").split("\n## "):
    title = section.partition("\n")[0]
    for language, code in re.findall(r"```(sql|python)\n(.*?)```", section, re.DOTALL):
        if language == "sql":
            results[title] = [list(row) for row in scope["duckdb"].sql(code).fetchall()]
            assert results[title] == [list(row) for row in scope["spark"].sql(code).collect()], f"{title}: Spark differs"
            continue
        value: Any = run(code)
        if title in results:
            assert results[title] == value.reset_index().to_numpy().tolist(), f"{title}: pandas differs"
        elif value is not None:
            results[title] = [[str(v) for v in row] for row in value.collect()]
print(json.dumps(results))
