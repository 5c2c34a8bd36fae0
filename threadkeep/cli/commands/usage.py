"""`usage`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from threadkeep.cli import filters, output
from threadkeep.cli.context import Cli
from threadkeep.cli.frame import command

if TYPE_CHECKING:
    from threadkeep.tables.usage_report import UsageTotal

_PERIOD_FORMATS = {"hour": "%Y-%m-%d %H:%M", "day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m"}


@command("Look")
def usage(
    cli: Cli,
    whose: filters.Whose,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD",
            help="graph (the default), user, tenant, or hour, day, week or month. May be repeated.",
        ),
    ] = None,
    graph: filters.Graph = None,
    since: filters.Since = None,
    until: filters.Until = None,
    timezone: Annotated[str, Option(metavar="NAME", help="Of the periods, --since and --until.")] = "UTC",
) -> None:
    """Add up runs' tokens and cost, with each child counted once, under the run that delegated to it."""
    from threadkeep.tables.usage_report import checked_zone

    fields = list(dict.fromkeys(name.strip() for each in by or ["graph"] for name in each.split(",")))
    zone = checked_zone(timezone)
    found = cli.open().runs.usage(
        fields,
        graph=graph,
        **whose,
        since=filters.moment("--since", since, zone),
        until=filters.moment("--until", until, zone),
        timezone=timezone,
    )
    if cli.json:
        return output.json(found)
    if "tenant" not in fields and any(total.tenant for total in found):
        fields.append("tenant")
    rows = [[*(_label(total, name) for name in fields), *_amounts([total])] for total in found]
    if len(found) > 1:
        rows.append(["(all)", *[""] * (len(fields) - 1), *_amounts(found)])
    output.table(
        [*map(str.upper, fields), "RUNS", "INPUT", "CACHED", "OUTPUT", "COST"], rows, empty="No runs."
    )
    if unpriced := sum(total.usage.unpriced_tokens for total in found):
        output.note(f"The cost leaves out {unpriced:,} tokens of models whose price is not known.")


def _label(total: "UsageTotal", name: str) -> object:
    return format(total.period, _PERIOD_FORMATS[name]) if name in _PERIOD_FORMATS else getattr(total, name)


def _amounts(totals: "list[UsageTotal]") -> list[str]:
    counts = [
        (t.runs, t.usage.input_tokens, t.usage.cache_read_tokens, t.usage.output_tokens) for t in totals
    ]
    cost = sum(total.usage.cost for total in totals)
    return [*(f"{sum(column):,}" for column in zip(*counts, strict=True)), f"${cost:,.4f}"]
