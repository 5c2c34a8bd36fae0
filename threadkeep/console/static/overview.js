// The operators' first page: what is queued, stalled, failed and in doubt, and what it all costs.

import { get, may, me, post } from "./api.js";
import { controls, dialog, h, link, patch, to } from "./dom.js";
import { ago, clock, count, joined, threadLink, whose } from "./format.js";
import { poll, touching } from "./poll.js";
import { exact, prose } from "./text.js";
import { column } from "./states.js";
import { usageView } from "./usage.js";

const FEW = 5;

export async function overviewPage(params, signal) {
  const [alerts, tiles, failed, stalled, workers] = [h("div.part"), h("div.tiles"), h("div"), h("div"), h("div")];
  async function update() {
    const now = await get("console/overview");
    if (tiles.firstChild && touching()) return;
    const { status } = now;
    patch(alerts, [status.restore, unattended(status)], () => alertsView(status, refresh));
    patch(tiles, now, () => tilesView(now));
    patch(failed, [now.failed, status.retryable], () => failedView(now.failed, status.retryable, refresh));
    patch(stalled, [now.stalled, status.stalled], () => status.stalled > 0 && stalledView(now.stalled, status.stalled));
    patch(workers, status.workers, () => status.workers.length > 0 && workersView(status.workers));
  }
  const refresh = poll(signal, 3000, update);
  await update();
  return h(
    "div.page.overview",
    h("header.title", h("h1", "Overview")),
    alerts,
    tiles,
    failed,
    stalled,
    usageView(),
    workers,
  );
}

const sum = (counts) => Object.values(counts).reduce((a, b) => a + b, 0);

/** The agents that have runs in line and no worker. A tenant's staff are not told of workers. */
function unattended({ queued, workers }) {
  return me.tenant || me.confined
    ? []
    : Object.keys(queued).filter((graph) => !workers.some((worker) => worker.graphs.includes(graph)));
}

function alertsView(status, changed) {
  const graphs = unattended(status);
  return [
    status.restore && restoreView(status.restore, changed),
    graphs.length > 0 &&
      h(
        "p.news",
        { "data-tone": "bad" },
        "No worker is running for ",
        exact(graphs.join(", ")),
        ", so its runs stay queued.",
      ),
  ];
}

function restoreView({ reason, noticed_at }, changed) {
  function confirm() {
    const text =
      "The held runs go on. One that had paid or sent something which the database has lost will do so again, so check the other systems first.";
    dialog("Confirm the restore?", h("p", text), {
      verb: "Let the runs go on",
      act: () => post("console/restore").then(changed),
      danger: true,
    });
  }
  return h(
    "div.news",
    { "data-tone": "bad" },
    h(
      "p",
      h("strong", "The database may have forgotten effects. "),
      prose(reason),
      ` This was noticed on ${clock(noticed_at)}. Runs from before it are held.`,
    ),
    link("inbox", { kind: "pause" }, "Review them one by one"),
    may("manage") && controls("inline", h("button.small", { onclick: confirm }, "Confirm the restore")),
  );
}

function tilesView({ status, signals, sleeping }) {
  const tile = (label, number, tone, href, note) =>
    h(
      "a.tile",
      { href, "data-tone": number ? tone : "" },
      h("span", label),
      h("strong", number.toLocaleString()),
      h("small", note),
    );
  const oldest = (time) => time && ["Oldest: ", ago(time)];
  const threads = (name) => to("threads", { status: name });
  return [
    tile("Need a person", status.requests, "wait", to("inbox"), oldest(status.oldest_request?.created_at)),
    tile("In doubt", status.in_doubt, "wait", to("inbox", { kind: "doubt" }), "Outcome unknown"),
    tile("Failed", status.retryable, "bad", threads("failed"), `${sum(status.failed_runs)} in the last day`),
    tile("Stalled", status.stalled, "bad", threads("running"), "With no live process"),
    tile(
      "Queued",
      sum(status.queued),
      "",
      threads("queued"),
      oldest(status.oldest_queued_at) || (status.delayed > 0 && `${status.delayed} more start later`),
    ),
    tile("Running", status.running, "", threads("running")),
    tile("Asleep", sleeping, "", threads("awaiting_tool"), `${count(signals, "wait")} for a signal`),
    tile("Failed calls", sum(status.failed_calls), "bad", to("calls", { status: "failed" }), "In the last day"),
  ];
}

/** Errors that differ only in their ids and numbers are of one kind. */
const kindOfFailure = ({ graph, error }) => JSON.stringify([graph, error?.replace(/\b[\da-f-]{8,}\b|\d+/g, "")]);

/** Runs that failed alike are retried together, and only those that are listed. */
function failedView(runs, total, changed) {
  if (!runs.length) return null;
  function retryButton(some, label) {
    const text = "Each goes on from the step that failed. A call that went through is not made again.";
    const act = () => post("console/retry", { ids: some.map((run) => run.id) }).then(changed);
    const onclick = () => dialog(`Retry ${count(some.length, "run")}?`, h("p", text), { verb: "Retry", act });
    return may("manage") && controls("inline", h("button.small", { onclick }, label));
  }
  const groups = [...Map.groupBy(runs, kindOfFailure).values()].sort((a, b) => b.length - a.length);
  function groupView(some) {
    const links = some
      .slice(0, FEW)
      .map((run) => link("failure", { id: run.thread_id, run: run.id }, exact(run.thread_id)));
    const rest = some.length > FEW && ` and ${some.length - FEW} more`;
    const about = h(
      "div",
      h("p.mono.error", prose(some[0].error)),
      h("small", exact(some[0].graph), " · ", joined(links, ", "), rest),
    );
    return h("li", about, retryButton(some, `Retry ${some.length}`));
  }
  return h(
    "section.column",
    h("header.title", h("h2", "Failed runs"), groups.length > 1 && retryButton(runs, `Retry all ${runs.length}`)),
    total > runs.length && h("p.quiet", `These are the oldest ${runs.length} of ${total.toLocaleString()}.`),
    h("ul.rows", groups.map(groupView)),
  );
}

function stalledView(runs, total) {
  const row = (run) => h("li", threadLink(run.thread_id), h("span.quiet.end", whose(run)));
  const text = `${count(total, "run")} could go on. A worker that has the graph takes each over once its lease has run out.`;
  return column("Stalled runs", h("p.quiet", text), h("ul.rows", runs.map(row)));
}

function workersView(workers) {
  function row({ host, pid, graphs, busy, concurrency }) {
    const load = concurrency ? `${busy} of ${concurrency} busy` : "Stopping";
    return h("li", h("span.mono", exact(`${host}:${pid}`)), h("span.quiet.end", exact(graphs.join(", ")), " · ", load));
  }
  return column("Workers", h("ul.rows", workers.map(row)));
}
