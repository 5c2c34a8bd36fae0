"""Results as JSON, with every sample, and as a Markdown table of medians with their lowest and highest."""

from collections.abc import Sequence
from statistics import median
from typing import Any

from benchmarks.measure import OURS, Result, Samples

HEADER = (
    "| Work | Case | Unit | Threadkeep | Peer | Ratio | Ratio by CPU | Target | Met | Others |\n"
    "|---|---|---|---|---|---|---|---|---|---|"
)


def as_json(row: str, result: Result) -> dict[str, Any]:
    ratios, by_cpu = result.ratios(), result.ratios("cpu")
    return {
        "row": row,
        "case": result.case,
        "unit": result.unit,
        "peer": result.peer,
        "ratio": median(ratios) if ratios else None,
        "cpu_ratio": median(by_cpu) if by_cpu else None,
        "by": result.by,
        "target": result.target,
        "met": result.met,
        "fault": result.fault,
        "samples": {name: {"values": s.values, "cpu_ms": s.cpu} for name, s in result.samples.items()},
    }


def as_line(work: str, result: Result) -> str:
    peer, samples = result.peer, result.samples
    cells = [
        work,
        result.case,
        result.unit,
        _figure(samples[OURS]),
        f"{peer} {_figure(samples[peer])}" if peer else "",
        _spread(result.ratios()),
        _spread(result.ratios("cpu")),
        f"{'ratio ≥' if peer else '≤'} {_number(result.target)}{' by CPU' * (result.by == 'cpu')}",
        "yes" if result.met else f"no: {result.fault}" if result.fault else "no",
        "; ".join(f"{n} {_number(median(s.values))}" for n, s in samples.items() if n not in (OURS, peer)),
    ]
    return f"| {' | '.join(cells)} |"


def _figure(samples: Samples) -> str:
    return _spread(samples.values) + (f", CPU {_number(median(samples.cpu))}" if samples.cpu else "")


def _spread(values: Sequence[float]) -> str:
    if len(values) < 2:
        return "".join(map(_number, values))
    return f"{_number(median(values))} ({_number(min(values))} to {_number(max(values))})"


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
