// Shows what users, models and tools wrote, so that nothing in it hides or reorders anything.

import { h } from "./dom.js";

const UNSEEN = String.raw`[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]`;
const EXACT = new RegExp(`((?![ \\n])${UNSEEN})`, "u");
// Prose keeps its tabs and spaces, and the joiners that emoji and many scripts are written with.
const PROSE = new RegExp(`((?![\\p{Zs}\\t\\n\\u200c\\u200d\\ufe0f]|\\r\\n)${UNSEEN})`, "u");

const hex = (code) => code.toString(16).toUpperCase().padStart(4, "0");
const mark = (character) => h("span.unseen", { title: "An invisible character" }, `U+${hex(character.codePointAt(0))}`);
const marked = (text, pattern) => text.split(pattern).map((part, at) => (at % 2 ? mark(part) : part));

export const hasUnseen = (text) => EXACT.test(text);

/** Text to read. */
export function prose(text) {
  return h("bdi.text", marked(String(text ?? ""), PROSE));
}

/** Text to check, such as an argument or an id: even a space at either end shows. */
export function exact(text) {
  const start = text.length - text.trimStart().length;
  const end = Math.max(start, text.trimEnd().length);
  const edge = (part) => [...part].map(mark);
  const middle = marked(text.slice(start, end), EXACT);
  return h("bdi.text", { dir: "ltr" }, edge(text.slice(0, start)), middle, edge(text.slice(end)));
}

/** JSON to edit, with invisible characters as escapes. */
export function source(data, indent = 2) {
  const escape = (part) =>
    part
      .split("")
      .map((unit) => `\\u${hex(unit.charCodeAt(0))}`)
      .join("");
  return JSON.stringify(data, null, indent)
    .split(EXACT)
    .map((part, at) => (at % 2 ? escape(part) : part))
    .join("");
}

/** Any JSON value, whole. */
export function value(data) {
  if (typeof data === "string") return h("span.string", exact(data));
  const entries = data && typeof data === "object" && !JSON.isRawJSON?.(data) ? Object.entries(data) : [];
  if (!entries.length) return h("span.literal", JSON.stringify(data ?? null));
  if (Array.isArray(data))
    return h(
      "ol.items",
      data.map((item) => h("li", value(item))),
    );
  return h(
    "dl.values",
    entries.map(([name, item]) => h("div", h("dt", exact(name)), h("dd", value(item)))),
  );
}

/** Arguments on one line, for a list. */
export function brief(args) {
  const line = Object.entries(args ?? {})
    .map(([name, item]) => `${name}: ${JSON.stringify(item)}`)
    .join(", ");
  return exact(line.length > 200 ? `${line.slice(0, 200)}…` : line);
}
