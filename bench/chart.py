#!/usr/bin/env python3
"""Turns the JSON of unspool-bench into an SVG bar chart of speed-ups, or into Markdown tables."""

import argparse
import fnmatch
import html
import json
import math
import sys
from typing import Any

Json = dict[str, Any]

WIDTH, BARS_LEFT, BARS_WIDTH, TOP, ROW_HEIGHT = 940, 420, 330, 62, 26
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-weight: 600; font-size: 15px } .dim { fill: #59636e; font-size: 12px }
.page { fill: #fff } .bar { fill: #0969da } .slower { fill: #cf222e }
.grid { stroke: #d1d9e0 } .even, .interval { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .dim { fill: #9198a1 } .page { fill: #0d1117 } .bar { fill: #4493f8 }
  .grid { stroke: #3d444d } .even, .interval { stroke: #f0f6fc }
}
"""


def figure(value: float) -> str:
    return f"{value:,.{2 if value < 1 else 1 if value < 99.95 else 0}f}"


def machine(run: Json) -> str:
    facts = run["machine"]
    return f"{facts['processor']}, {facts['cpus']} CPUs, {facts['kernel']}"


def label(x: float, y: float, words: str, style: str = "", anchor: str = "start") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{html.escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" class="{style}"/>'


def svg(run: Json, rows: list[Json]) -> str:
    rows = [row for row in rows if row["reference"]]
    if not rows:
        raise ValueError("no chosen row has a peer to compare with")
    speedups = [row["columns"][0]["speedup"] for row in rows]
    least = min(0, math.floor(math.log2(min(speedup["low"] for speedup in speedups))))
    most = max(1, math.ceil(math.log2(max(speedup["high"] for speedup in speedups))))

    def x_of(ratio: float) -> float:
        return BARS_LEFT + BARS_WIDTH * (math.log2(ratio) - least) / (most - least)

    bottom = TOP + ROW_HEIGHT * len(rows)
    title = "How many times as fast unspool is (logarithmic; lines are 95% intervals)"
    size = f'width="{WIDTH}" height="{bottom + 34}" viewBox="0 0 {WIDTH} {bottom + 34}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">',
        f"<title>{title}</title><style>{STYLE}</style>",
        '<rect width="100%" height="100%" class="page"/>',
        label(16, 26, title, "title"),
        label(16, 45, machine(run), "dim"),
    ]
    for power in range(least, most + 1):
        x = x_of(2**power)
        parts.append(line(x, TOP, x, bottom, "grid" if power else "even"))
        if power % math.ceil((most - least) / 8) == 0:
            parts.append(label(x, bottom + 17, f"{2**power:g}x", "dim", "middle"))
    for index, (row, speedup) in enumerate(zip(rows, speedups)):
        y = TOP + ROW_HEIGHT * (index + 0.5)
        left, right = sorted((x_of(1), x_of(speedup["median"])))
        style = "bar" if speedup["median"] >= 1 else "slower"
        box = f'x="{left:.1f}" y="{y - 8}" width="{right - left:.1f}" height="16"'
        parts += [
            label(BARS_LEFT - 10, y + 4, row["summary"], anchor="end"),
            f'<rect {box} class="{style}"/>',
            line(x_of(speedup["low"]), y, x_of(speedup["high"]), y, "interval"),
            label(
                max(right, x_of(speedup["high"])) + 6,
                y + 4,
                f"{figure(speedup['median'])}x {row['reference']}",
            ),
        ]
    return "\n".join([*parts, "</svg>"])


def table(header: list[str], lines: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
        for cells in [header, rule, *lines]
    )


def cost(row: Json, column: Json) -> str:
    if row["unit"] == "CPU seconds":
        share = column["run_time_percent"]
        return f"{share['median']:.1f}% ({share['low']:.1f} to {share['high']:.1f})"
    return figure(column["cost"]["median"] * (1000 if row["unit"] == "wall seconds" else 1))


def speed_tables(rows: list[Json]) -> list[str]:
    """One table for each unit and set of columns."""
    corners = {"wall seconds": "wall time, ms", "CPU seconds": "CPU time, of the bare run"}
    tables: dict[tuple[str, ...], list[list[str]]] = {}
    for row in rows:
        columns = [column for column in row["columns"] if column["name"] != "bare"]
        header = [corners.get(row["unit"], row["unit"]), *(column["name"] for column in columns)]
        cells = [f"`{row['name']}`: {row['summary']}", *(cost(row, column) for column in columns)]
        if row["reference"]:
            header.append(f"speed-up over {row['reference']}")
            cells.append(figure(columns[0]["speedup"]["median"]) + "x")
        tables.setdefault(tuple(header), []).append(cells)
    return [table(list(header), lines) for header, lines in tables.items()]


def detail_table(rows: list[Json]) -> str:
    def spread(column: Json, key: str) -> str:
        return " / ".join(figure(value) for value in column.get(key, {}).values())

    header = ["row, column", "walks", "depth, mean / rms", "cycles a walk, mean / rms / median"]
    header += ["cycles a level, the same", "RSS, MiB", "virtual, MiB", "run time"]
    lines = [
        [
            f"`{row['name']}`, {column['name']}",
            f"{column['walks']:,}" if "walks" in column else "",
            *(spread(column, key) for key in ("depth", "cycles_per_walk", "cycles_per_level")),
            *(figure(column[key] / 1024) for key in ("peak_rss_kib", "peak_virtual_kib")),
            f"{column['run_time_percent']['median']:.1f}%" if "run_time_percent" in column else "",
        ]
        for row in rows
        for column in row["columns"]
    ]
    return table(header, lines)


def provenance(run: Json) -> str:
    peers = "; ".join(f"{name}: {version or 'absent'}" for name, version in run["peers"].items())
    return f"{machine(run)}. unspool {run['version']}, built with `{run['cflags']}`. {peers}."


def choose(run: Json, patterns: list[str]) -> list[Json]:
    measured = {row["name"]: row for row in run["rows"] if row["columns"]}
    chosen: dict[str, Json] = {}
    for pattern in patterns or ["*"]:
        names = fnmatch.filter(measured, pattern) + fnmatch.filter(measured, pattern + "-*")
        if not names:
            raise ValueError(f"no measured row is called '{pattern}'")
        chosen.update((name, measured[name]) for name in names)
    return list(chosen.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["svg", "tables", "details"])
    parser.add_argument("file", help="what unspool-bench --json printed")
    parser.add_argument("rows", nargs="*", default=[], help="as unspool-bench takes them")
    args = parser.parse_args()
    try:
        with open(args.file, encoding="utf-8") as file:
            run = json.load(file)
        rows = choose(run, args.rows)
        if args.kind == "svg":
            print(svg(run, rows))
        else:
            tables = speed_tables(rows) if args.kind == "tables" else [detail_table(rows)]
            print(*tables, provenance(run), sep="\n\n")
    except (OSError, ValueError) as error:
        sys.exit(f"{parser.prog}: {args.file}: {error}")
    except (KeyError, TypeError):
        sys.exit(f"{parser.prog}: {args.file} is not the output of unspool-bench --json")


if __name__ == "__main__":
    main()
