// The controls for single values. Each gives `{ control, hint, read }`, and `read` throws to say what is amiss.

import { parse } from "./api.js";
import { h } from "./dom.js";
import { hasUnseen, source } from "./text.js";

const NUMBER = /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i;

export function inputFor(spec, initial) {
  if (spec.enum || spec.type === "boolean") return choice(spec, initial);
  if (["integer", "number", "decimal"].includes(spec.type)) return amount(spec, initial);
  // A text box would hide invisible characters and change line ends, so such text is edited as JSON.
  if (typeof initial === "string" && hasUnseen(initial)) return json(initial);
  if (spec.type === "string") return text(spec, initial);
  return initial === undefined || typeof initial === "string" ? textOrJson(initial) : json(initial);
}

function choice(spec, initial) {
  const all = [...new Set([initial, ...(spec.enum ?? [true, false]), ...(spec.nullable ? [null] : [])])];
  const words = (option) => (option === undefined ? "Choose…" : source(option).replace(/^"(.+)"$/, "$1"));
  const control = h(
    "select",
    all.map((option, at) => h("option", { value: at }, words(option))),
  );
  return { control, read: () => all[control.value] };
}

/** A decimal is sent as text, which keeps every digit. */
function amount({ type, minimum, maximum, exclusiveMinimum }, initial) {
  const shown = initial == null ? "" : typeof initial === "string" ? initial : source(initial);
  const control = h("input.mono", { value: shown, autocomplete: "off" });
  if (minimum >= 0 || exclusiveMinimum >= 0) control.inputMode = "decimal";
  const kind = type === "integer" ? "a whole number" : "a number such as 1250.50";
  const limits = [minimum != null && `at least ${minimum}`, maximum != null && `at most ${maximum}`];
  const hint = [kind, ...limits].filter(Boolean).join(", ");
  function read() {
    const typed = control.value.trim();
    if (!typed) return undefined;
    const fits = NUMBER.test(typed) && (type !== "integer" || /^-?\d+$/.test(typed));
    if (!fits || Number(typed) < (minimum ?? -Infinity) || Number(typed) > (maximum ?? Infinity))
      throw new Error(`It takes ${hint}.`);
    return type === "decimal" ? typed : parse(typed.replace(/^(-?)0+(?=\d)/, "$1"));
  }
  return { control, hint, read };
}

function text(spec, initial) {
  const control = area(initial ?? "");
  // A box that was emptied means the empty text. One that was never filled means no value.
  const read = () => (control.value || (initial != null && !spec.nullable) ? control.value : undefined);
  return { control, hint: spec.format ?? "text", read };
}

/** With no type to go by, what is typed is text, however much it looks like a number. */
function textOrJson(initial) {
  const { control, read } = text({}, initial);
  const asJson = h("input", { type: "checkbox" });
  const extra = h("label.check", asJson, "Send as JSON");
  return { control, extra, read: () => (asJson.checked ? fromJson(control.value) : read()) };
}

export function json(initial) {
  const control = area(initial === undefined ? "" : source(initial));
  return { control, hint: "JSON", read: () => fromJson(control.value) };
}

function fromJson(typed) {
  try {
    return typed.trim() ? parse(typed) : undefined;
  } catch {
    throw new Error("This is not valid JSON.");
  }
}

function area(content) {
  const rows = Math.min(content.split("\n").length + Math.floor(content.length / 60), 16);
  return h("textarea.mono", { rows, spellcheck: "false", autocapitalize: "off" }, content);
}
