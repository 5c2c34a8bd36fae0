// One message of a conversation.

import { parse } from "./api.js";
import { h } from "./dom.js";
import { badge, callLink } from "./format.js";
import { brief, exact, prose, value } from "./text.js";

const SPEAKERS = new Map([
  ["human", "User"],
  ["ai", "Agent"],
  ["system", "System"],
]);

const REASONING = ["thinking", "redacted_thinking", "reasoning"];
const CALLS = ["tool_use", "tool_call", "function_call"];
const INLINE_IMAGE = /^data:image\/(png|jpeg|gif|webp);base64,/;

const partsOf = ({ content }) => (Array.isArray(content) ? content : []);

/** The image in a part, if the message itself holds it. One at an address is never fetched. */
function inlineImage(part) {
  const [type, data] = [part?.mime_type ?? part?.source?.media_type, part?.base64 ?? part?.source?.data ?? part?.data];
  const url = data ? `data:${type};base64,${data}` : (part?.image_url?.url ?? part?.image_url ?? part?.url);
  return INLINE_IMAGE.test(url) ? url : null;
}

/** Its words. A part that cannot be shown, such as a file, is named. */
export function words({ content }) {
  if (!Array.isArray(content)) return typeof content === "string" ? content : JSON.stringify(content ?? "");
  const parts = content.filter((part) => ![...REASONING, ...CALLS].includes(part?.type) && !inlineImage(part));
  return parts.map((part) => (typeof part === "string" ? part : (part?.text ?? `[${part?.type}]`))).join("\n");
}

/** Each provider has its own name for the text, which is either a string or a list of parts. */
function thought({ thinking, reasoning, reasoning_content, summary, content }) {
  const parts = [thinking || reasoning || reasoning_content || [summary, content]].flat(2);
  return parts
    .map((part) => (typeof part === "string" ? part : part?.text))
    .join("\n")
    .trim();
}

/** LangChain's models leave it in the content, and Threadkeep's own in the reply's layout. */
function reasoning(message) {
  const extras = message.additional_kwargs ?? {};
  const texts = [...partsOf(message), ...(extras.layout?.items ?? [])]
    .filter((part) => REASONING.includes(part?.type))
    .map(
      (part) =>
        thought(part) || ((part.encrypted_content || part.data) && "The provider keeps this reasoning encrypted."),
    );
  const text = [...texts, extras.reasoning_content].filter(Boolean).join("\n\n");
  return text && fold("Reasoning", "", prose(text.slice(0, 200)), () => prose(text));
}

function images(message) {
  return partsOf(message)
    .map(inlineImage)
    .map((src) => src && h("img.attached", { src, alt: "An attached image" }));
}

/** If a reviewer changed the arguments, those come first: they are what the tool was given. */
function callView({ id, name, args }, registry) {
  const { id: recorded, edited } = registry?.[id] ?? {};
  const inside = () =>
    h(
      "div.part",
      value(edited ?? args),
      edited && [h("h3", "What the model had asked for"), value(args)],
      recorded && callLink(recorded, "Open the call"),
    );
  const preview = brief(edited ?? (typeof args === "string" ? { args } : args));
  return fold(edited ? badge("Edited", "wait") : "Call", name, preview, inside);
}

/** Not every human message is the user's: an operator can send one, and Threadkeep adds notices. */
function speaker({ type, role, name, response_metadata }) {
  if (response_metadata?.sent_by) return ["Sent by ", exact(String(response_metadata.sent_by))];
  if (type === "human" && name === "threadkeep") return "Notice to the agent";
  return SPEAKERS.get(type) ?? exact(String(role ?? type));
}

export function messageView(message) {
  if (message?.content === undefined) return h("div.message", value(message));
  const text = words(message);
  if (message.type === "tool") {
    const label = message.status === "error" ? badge("Error", "bad") : "Result";
    return h(
      "div.message.tool",
      fold(label, message.name, exact(text.slice(0, 200)), () => result(text)),
      images(message),
    );
  }
  const calls = [...(message.tool_calls ?? []), ...(message.invalid_tool_calls ?? [])];
  return h(
    message.type === "human" ? "div.message.human" : "div.message",
    h("div.speaker", speaker(message)),
    reasoning(message),
    text && h("p", prose(text)),
    images(message),
    calls.map((call) => callView(call, message.registry)),
  );
}

/** A line that opens. What is inside is built only then. */
export function fold(label, name, preview, content) {
  const body = h("div.inside");
  const ontoggle = () => body.firstChild || body.append(content());
  const summary = h(
    "summary",
    h("span.quiet", label),
    h("strong.mono", exact(name ?? "")),
    h("span.preview.mono", preview),
  );
  return h("details.fold", { ontoggle }, summary, body);
}

/** Only an object or a list is laid out, so that text such as 4471.10 is shown as it is. */
function result(text) {
  try {
    return /^\s*[[{]/.test(text) ? value(parse(text)) : prose(text);
  } catch {
    return prose(text);
  }
}
