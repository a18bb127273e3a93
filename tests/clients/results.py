"""Prints a line for each row and column of the benchmark's JSON, which must parse strictly."""

import json
import sys


def refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")


with open(sys.argv[1], encoding="utf-8") as file:
    run = json.load(file, parse_constant=refuse)
print("machine", run["machine"]["processor"])
for name, version in run["peers"].items():
    print("peer", name, version)
for row in run["rows"]:
    print(row["name"], "failed" if row["failed"] else "passed", "equal", row["stacks_equal"])
    for column in row["columns"]:
        depth = column.get("depth", {}).get("mean")
        print(row["name"], column["name"], "depth", depth, "rss", column["peak_rss_kib"])
