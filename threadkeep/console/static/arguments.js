// A request's call as an approver must see it: every argument, and whatever should give them pause.

import { h, section } from "./dom.js";
import { ago, callBadge, callLink } from "./format.js";
import { value } from "./text.js";
import { argsOf, wasEdited } from "./wording.js";

export function argsView(request) {
  const args = argsOf(request);
  if (!Object.keys(args).length) return h("p.quiet", "It takes no arguments.");
  const shown = value(args);
  const hidden = shown.querySelector(".unseen");
  return [
    shown,
    hidden && h("p.caution", "Invisible characters are shown by their code, such as ", hidden.cloneNode(true), "."),
    wasEdited(request) &&
      h("details.original", h("summary", "Edited. Show what was first asked for"), value(request.args)),
  ];
}

export function earlierCalls({ earlier }) {
  function view(call) {
    const same = call.same_args && h("strong.caution", " · The same arguments");
    return h(
      "div.earlier",
      h("p.quiet", callBadge(call), " ", callLink(call.id, ago(call.at)), same),
      value(call.args),
    );
  }
  return earlier.length > 0 && section("Earlier calls of this tool in the thread", earlier.map(view));
}
