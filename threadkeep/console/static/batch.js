// Several approvals on one page, each with all its arguments, to be approved or rejected together.

import { get, post } from "./api.js";
import { argsView, earlierCalls } from "./arguments.js";
import { controls, fill, h, patch } from "./dom.js";
import { badge, count, requestLink, whose } from "./format.js";
import { poll } from "./poll.js";
import { SETTLING_MS } from "./request.js";
import { exact, prose } from "./text.js";
import { argsOf, deciders, headline, standing, tally } from "./wording.js";

export const MOST = 50;

export async function batchView(ids, signal, { changed }) {
  const reviews = await Promise.all(ids.slice(0, MOST).map((id) => get(`console/requests/${encodeURIComponent(id)}`)));
  const cards = reviews.filter(({ request }) => request.kind === "approval").map(card);
  const note = h("input", { "aria-label": "Note", placeholder: "Note for each (optional)" });
  const reject = h("button.danger", { onclick: () => decide("reject") });
  const approve = h("button.primary", { onclick: () => decide("approve") });
  const news = h("div.news", { role: "status" });
  const undecided = () => cards.filter(({ row }) => row?.request.status === "pending" && !row.barred);
  let busy = true;

  function draw() {
    const open = undecided().length;
    for (const each of cards) each.draw();
    fill(reject, `Reject ${open}`).disabled = fill(approve, `Approve ${open}`).disabled = busy || !open;
  }

  /** One at a time, each as if by its own button. A refusal holds up no other; a lost connection stops them all. */
  async function decide(verb) {
    const chosen = undecided();
    let done = 0;
    busy = true;
    draw();
    for (const each of chosen) {
      fill(news, `Sending ${done + 1} of ${chosen.length}…`);
      const sent = post(`approvals/${each.id}/${verb}`, { reason: note.value.trim() || null });
      each.error = await sent.then(
        () => null,
        (error) => error,
      );
      if (each.error?.blocking) break;
      if (!each.error) done += 1;
    }
    const rest = done < chosen.length && " The others say why not, or were not sent.";
    fill(news, `You ${verb === "approve" ? "approved" : "rejected"} ${done} of ${chosen.length}.`, rest).dataset.tone =
      rest ? "bad" : "";
    await refresh();
    busy = false;
    draw();
    changed();
  }

  const refresh = poll(signal, 2000, async () => {
    const { watched } = await get("console/inbox", { limit: 0, watch: cards.map(({ id }) => id) });
    for (const each of cards) each.row = watched[each.id];
    draw();
  });
  setTimeout(() => ((busy = false), draw()), SETTLING_MS);
  draw();
  const header = h(
    "header",
    h("h2", count(cards.length, "request")),
    h("p.quiet", "Each is decided with the arguments shown here."),
  );
  const decision = h("div.decision", note, controls("buttons", reject, approve));
  return h(
    "article.review.batch",
    header,
    cards.map(({ element }) => element),
    decision,
    news,
  );
}

function card({ request, barred, call, run }) {
  const [head, args, status] = [h("header"), h("div"), h("p.quiet")];
  const self = {
    id: request.id,
    row: { request, barred, call_status: call.status },
    error: null,
    element: h(
      "section.call",
      head,
      h("div.args", h("p.quiet", exact(request.tool), " · ", whose(run)), args, earlierCalls(request), status),
    ),
    draw() {
      if (!self.row)
        return void fill(self.element, h("p.args.problem", "This request is gone: its thread has been erased."));
      const { request: now, call_status } = self.row;
      const label = standing(now, call_status);
      patch(head, [now.description, label], () => [h("strong", requestLink(now.id, headline(now))), badge(...label)]);
      patch(args, argsOf(now), () => argsView(now));
      patch(status, [self.row, self.error?.message], () => [
        self.error && h("span.problem", prose(self.error.message), " "),
        now.status === "pending" && (now.quorum > 1 || self.row.barred) && [tally(now, self.row.barred), " "],
        deciders(now),
      ]);
    },
  };
  return self;
}
