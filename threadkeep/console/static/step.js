// One step: the state before it, the state after it, and what the model saw, side by side.

import { get, may } from "./api.js";
import { h, section, to } from "./dom.js";
import { clock, count, threadLink } from "./format.js";
import { fold, messageView } from "./messages.js";
import { exact, prose, value } from "./text.js";
import { fork } from "./thread.js";
import { stepName } from "./timeline.js";

const MOST = 1000;

export async function stepPage({ id, step, limit = 6 }) {
  const found = await get("console/thread/step", { id, step, limit });
  const { before, after, prompts, trigger } = found;
  const go = (label, target) => h("button.small", { disabled: target === null, onclick: () => (location.hash = to("step", { id, step: target })) }, label);

  function earlier({ start }) {
    const href = to("step", { id, step, limit: Math.min(limit * 10, MOST) });
    return start > 0 && h(limit < MOST ? "a" : "span", { href }, count(start, "earlier message"));
  }

  /** A state, with what differs from the other side marked. */
  function state(own, other, tone) {
    const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
    const marked = (differs, content) => h(differs ? `div.${tone}` : "div", content);
    const fields = Object.entries(own.fields).map(([name, item]) => marked(!same(item, other.fields[name]), value({ [name]: item })));
    const messages = own.messages.map((message, at) => {
      const there = own.start + at - other.start;
      return marked(there >= 0 && !same(message, other.messages[there]), messageView(message));
    });
    return [
      messages.length > 0 && section("Messages", earlier(own), h("div.messages", messages)),
      fields.length > 0 && section("Fields", fields),
      !messages.length && !fields.length && h("p.quiet", "The state was empty."),
    ];
  }

  function prompt(seen) {
    if (seen.problem) return h("p.quiet", prose(seen.problem));
    const tools = seen.tools.map((tool) => fold("Tool", tool.name, prose(tool.description), () => value(tool)));
    return [
      seen.system && section("Instructions", h("p", prose(seen.system))),
      section("Messages", earlier(seen), h("div.messages", seen.messages.map(messageView))),
      tools.length > 0 && section("Tools", tools),
    ];
  }

  const column = (heading, content) => h("section.column", h("h2", heading), content);
  return h(
    "div.page.wide",
    h("a.up", { href: to("thread", { id, tab: "timeline" }) }, "← Timeline"),
    h(
      "header.title",
      h("h1", `Step ${found.step} · `, stepName(trigger)),
      h(
        "div.buttons",
        go("Previous", found.previous),
        go("Next", found.next),
        may("manage") && h("button.small", { onclick: () => fork(id, found.step) }, "Fork from here"),
      ),
    ),
    h("p.quiet", threadLink(id), " · ", clock(found.time), trigger.by.length > 0 && [" · by ", exact(trigger.by.join(", "))]),
    h(
      "div.columns",
      column("State before", state(before, after, "removed")),
      column("State after", state(after, before, "added")),
      column("What the model saw", prompts.length ? prompts.map(prompt) : h("p.quiet", "No model replied in this step.")),
    ),
  );
}
