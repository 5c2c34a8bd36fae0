// One message of a conversation.

import { parse } from "./api.js";
import { h } from "./dom.js";
import { badge } from "./format.js";
import { brief, exact, prose, value } from "./text.js";

const SPEAKERS = new Map([["human", "User"], ["ai", "Agent"], ["system", "System"]]);

/** Its words. A part that is not text, such as an image, is named and never loaded. */
export function words({ content }) {
  if (!Array.isArray(content)) return typeof content === "string" ? content : JSON.stringify(content ?? "");
  const silent = ["tool_use", "tool_call", "function_call", "thinking", "redacted_thinking", "reasoning"];
  const parts = content.filter((part) => !silent.includes(part?.type));
  return parts.map((part) => (typeof part === "string" ? part : (part?.text ?? `[${part?.type}]`))).join("\n");
}

export function messageView(message) {
  if (message?.content === undefined) return h("div.message", value(message));
  const text = words(message);
  if (message.type === "tool") {
    const label = message.status === "error" ? badge("Error", "bad") : "Result";
    return h("div.message.tool", fold(label, message.name, exact(text.slice(0, 200)), () => result(text)));
  }
  const calls = [...(message.tool_calls ?? []), ...(message.invalid_tool_calls ?? [])];
  return h(
    message.type === "human" ? "div.message.human" : "div.message",
    h("div.speaker", SPEAKERS.get(message.type) ?? exact(String(message.role ?? message.type))),
    text && h("p", prose(text)),
    calls.map(({ name, args }) => fold("Call", name, brief(typeof args === "string" ? { args } : args), () => value(args))),
  );
}

/** A line that opens. What is inside is built only then. */
export function fold(label, name, preview, content) {
  const body = h("div.inside");
  const ontoggle = () => body.firstChild || body.append(content());
  const summary = h("summary", h("span.quiet", label), h("strong.mono", exact(name ?? "")), h("span.preview.mono", preview));
  return h("details.fold", { ontoggle }, summary, body);
}

function result(text) {
  try {
    return value(parse(text));
  } catch {
    return prose(text);
  }
}
