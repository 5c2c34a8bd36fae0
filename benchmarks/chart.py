"""Draws each measured ratio: python -m benchmarks.chart results/full.json > chart.svg"""

import json
import math
import sys
from html import escape
from pathlib import Path
from typing import Any

LEFT, WIDTH, LINE, TOP = 400, 380, 18, 44
LOWEST, HIGHEST = 0.5, 64


def x(ratio: float) -> float:
    place = math.log(min(max(ratio, LOWEST), HIGHEST) / LOWEST, HIGHEST / LOWEST)
    return round(LEFT + WIDTH * place, 1)


def chart(results: list[dict[str, Any]]) -> str:
    rows = [result for result in results if result["ratio"]]
    bottom = TOP + LINE * len(rows)
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="8" y="16" font-weight="bold">The peer\'s time or bytes over Threadkeep\'s. '
        "Above 1 favours Threadkeep.</text>",
    ]
    for tick in (0.5, 1, 2, 4, 8, 16, 32, 64):
        parts.append(f'<path d="M{x(tick)} {TOP - 4}V{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{x(tick)}" y="{TOP - 8}" text-anchor="middle">{tick:g}x</text>')
    for number, row in enumerate(rows):
        y, end = TOP + LINE * number + LINE // 2, x(row["ratio"])
        colour = "#2b6cb0" if row["ratio"] >= 1 else "#dd6b20"
        label = escape(f"{row['row']}: {row['case']}")
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 4}" text-anchor="end">{label}</text>',
            f'<path d="M{x(1)} {y}H{end}" stroke="{colour}" stroke-width="11"/>',
            f'<text x="{LEFT + WIDTH + 44}" y="{y + 4}" text-anchor="end">{row["ratio"]:.2f}</text>',
        ]
    size = f'width="{LEFT + WIDTH + 52}" height="{bottom + 8}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>"])


if __name__ == "__main__":
    print(chart(json.loads(Path(sys.argv[1]).read_text("utf-8"))["results"]))
