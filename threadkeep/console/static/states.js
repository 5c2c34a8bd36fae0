// The columns of a step's page: a state, and what a model saw.

import { h, section } from "./dom.js";
import { count } from "./format.js";
import { fold, messageView } from "./messages.js";
import { prose, value } from "./text.js";

/** How many of the last messages are shown at first, and the limit that shows them all. */
export const [FEW, ALL] = [6, 1_000_000];

export const column = (heading, ...content) => h("section.column", h("h2", heading), content);

const marked = (differs, tone, content) => h(differs ? `div.${tone}` : "div", content);

/** Each gap between the messages says how many it hides, and links to `whole`, the page with them all. */
function messagesView(excerpt, whole, tone) {
  const parts = excerpt.map(({ place, message, changed }, at) => {
    const skipped = place - (at ? excerpt[at - 1].place + 1 : 0);
    return [
      skipped > 0 && h("a.gap", { href: whole }, `Show ${count(skipped, "more message")}`),
      marked(changed, tone, messageView(message)),
    ];
  });
  return excerpt.length > 0 && section("Messages", h("div.messages", parts));
}

/** What differs from the `other` state is marked in `tone`. */
export function stateView(own, whole, other = own, tone = "") {
  const differs = (name) => JSON.stringify(own.fields[name]) !== JSON.stringify(other.fields[name]);
  const fields = Object.entries(own.fields).map(([name, item]) => marked(differs(name), tone, value({ [name]: item })));
  if (!own.messages.length && !fields.length) return h("p.quiet", "The state was empty.");
  return [messagesView(own.messages, whole, tone), fields.length > 0 && section("Fields", fields)];
}

export function promptsColumn(prompts, whole) {
  function view(seen) {
    if (seen.problem) return h("p.quiet", prose(seen.problem));
    const tools = seen.tools.map((tool) => fold("Tool", tool.name, prose(tool.description), () => value(tool)));
    return [
      seen.system && section("Instructions", h("p", prose(seen.system))),
      messagesView(seen.messages, whole),
      tools.length > 0 && section("Tools", tools),
    ];
  }
  return column(
    "What the model saw",
    prompts.length ? prompts.map(view) : h("p.quiet", "No model call is on record for this step."),
  );
}
