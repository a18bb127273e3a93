"""Work for the interpreter: imports, parsing, recursion, JSON, regular expressions, sorting.

The argument says how many times to do it.
"""

import json
import re
import sys


def tree(depth: int) -> dict[str, object]:
    children = [tree(depth - 1) for _ in range(3)] if depth else []
    return {"name": f"node-{depth}", "size": depth * 1.5, "children": children}


def work(turn: int) -> int:
    text = json.dumps(tree(4), indent=turn % 2 or None)
    words = re.findall(r"[a-z]+-\d+", text)
    ranked = sorted(enumerate(words), key=lambda pair: (pair[1][::-1], -pair[0]))
    source = "\n".join(f"def f{i}(x): return [y * {i} for y in x if y]" for i in range(10))
    return len(json.loads(text)) + len(ranked) + len(compile(source, "<work>", "exec").co_consts)


print(sum(work(turn) for turn in range(int(sys.argv[1]))))
