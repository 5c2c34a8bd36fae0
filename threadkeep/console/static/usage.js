// Runs and cost over time, as bar charts, and in all for each agent.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { choice } from "./filters.js";
import { count, dollars, spent } from "./format.js";
import { exact, prose } from "./text.js";

const SPANS = { "": ["day", 14], hours: ["hour", 24], quarter: ["day", 90] };
const AMOUNTS = ["input_tokens", "output_tokens", "cost", "unpriced_tokens"];

/** The start of each of the last hours or days, by this browser's clock. */
function periods(unit, number) {
  const now = new Date();
  if (unit === "hour")
    return Array.from({ length: number }, (_, at) => new Date(now.setMinutes(0, 0, 0) - (number - 1 - at) * 36e5));
  return Array.from(
    { length: number },
    (_, at) => new Date(now.getFullYear(), now.getMonth(), now.getDate() - (number - 1 - at)),
  );
}

function summed(totals) {
  const sum = (pick) => totals.reduce((all, total) => all + pick(total), 0);
  return {
    runs: sum((total) => total.runs),
    ...Object.fromEntries(AMOUNTS.map((name) => [name, sum((total) => total.usage[name])])),
  };
}

function chart(title, labels, amounts, inWords) {
  const most = Math.max(...amounts);
  const bars = amounts.map((amount, at) => {
    const bar = h("i");
    bar.style.height = amount ? `max(2px, ${(100 * amount) / most}%)` : 0;
    const label = `${labels[at]}: ${inWords(amount)}`;
    return h("div", { title: label, role: "img", "aria-label": label }, bar);
  });
  return h(
    "figure.chart",
    h("figcaption", h("h3", title), h("strong", inWords(amounts.reduce((a, b) => a + b)))),
    h("small", most > 0 ? inWords(most) : "None"),
    h("div.bars", bars),
    h("div.axis", h("small", labels[0]), h("small", labels.at(-1))),
  );
}

function charts(totals, starts, unit) {
  const format = unit === "hour" ? { weekday: "short", hour: "numeric" } : { month: "short", day: "numeric" };
  const labels = starts.map((start) => start.toLocaleString([], format));
  const byPeriod = Map.groupBy(totals, ({ period }) => starts.findLastIndex((start) => start <= new Date(period)));
  const sums = starts.map((_, at) => summed(byPeriod.get(at) ?? []));
  const { unpriced_tokens } = summed(totals);
  const agents = [...Map.groupBy(totals, ({ graph }) => graph)].map(([graph, some]) => ({ graph, ...summed(some) }));
  const row = (agent) =>
    h(
      "li",
      h("strong", exact(agent.graph)),
      h("span.quiet.end", [count(agent.runs, "run"), spent(agent)].filter(Boolean).join(" · ")),
    );
  return [
    h(
      "div.charts",
      chart(
        "Runs",
        labels,
        sums.map(({ runs }) => runs),
        (n) => count(n, "run"),
      ),
      chart(
        "Cost",
        labels,
        sums.map(({ cost }) => cost),
        dollars,
      ),
    ),
    unpriced_tokens > 0 &&
      h("p.quiet", `The cost leaves out ${count(unpriced_tokens, "token")} whose price is not known.`),
    h("ul.rows", agents.sort((a, b) => b.cost - a.cost || b.runs - a.runs).map(row)),
  ];
}

/** It is read once for each choice, since it adds up every run of the period. */
export function usageView() {
  const body = h("div.part");
  const span = choice("span", "Period", "Last 14 days", [
    ["hours", "Last 24 hours"],
    ["quarter", "Last 90 days"],
  ]);
  async function show() {
    const chosen = span.value;
    const [unit, number] = SPANS[chosen];
    const starts = periods(unit, number);
    const params = {
      by: unit,
      since: starts[0].toISOString(),
      timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    };
    const content = await get("console/usage", params).then(
      (totals) => charts(totals, starts, unit),
      (error) => h("p.problem", prose(error.message)),
    );
    if (span.value === chosen) fill(body, content);
  }
  span.onchange = show;
  show();
  return h("section.column", h("header.title", h("h2", "Runs and cost"), span), body);
}
