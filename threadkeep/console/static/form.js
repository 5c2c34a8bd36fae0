// A form made from a JSON Schema. The server checks the values; this only turns what was typed into JSON.

import { parse } from "./api.js";
import { h } from "./dom.js";
import { exact, hasUnseen, prose, source } from "./text.js";

/**
 * `read()` gives the value, or throws to say what is amiss. For an object that is only the fields that were
 * changed, so what was not touched reaches the tool exactly as it was.
 */
export function schemaForm(schema, initial, label) {
  const top = resolved(schema, schema);
  if (!initial && !top.properties) {
    const only = field(label, top, undefined);
    const read = ({ required } = {}) => {
      if (required && !only.changed()) throw new Error("Give an answer first.");
      return only.changed() ? only.read() : null;
    };
    return { element: only.element, read };
  }
  const specs = new Map(Object.entries(top.properties ?? {}));
  const values = new Map(Object.entries(initial ?? {}));
  const names = [...new Set([...values.keys(), ...specs.keys()])];
  const fields = names.map((name) => [name, field(name, resolved(specs.get(name) ?? {}, schema), values.get(name))]);
  return {
    element: h("div.fields", fields.map(([, each]) => each.element)),
    read: () => Object.fromEntries(fields.filter(([, each]) => each.changed()).map(([name, each]) => [name, each.read()])),
  };
}

/** The schema behind a reference, or behind "this or null". */
function resolved(schema, whole) {
  const { $ref, anyOf, ...rest } = schema;
  if ($ref) return { ...whole.$defs?.[$ref.split("/").pop()], ...rest };
  const others = anyOf?.filter((option) => option.type !== "null");
  return others?.length === 1 ? { ...resolved(others[0], whole), ...rest, nullable: anyOf.length > 1 } : schema;
}

function field(name, spec, initial) {
  const [control, hint, convert] = editor(spec, initial);
  const start = control.value;
  const changed = () => control.value !== start;
  const hints = [hint, spec.minimum != null && `at least ${spec.minimum}`, spec.maximum != null && `at most ${spec.maximum}`];
  const element = h(
    "label.field",
    { oninput: () => element.classList.toggle("changed", changed()) },
    h("span", h("strong", exact(name)), h("small", hints.filter(Boolean).join(", "))),
    control,
    spec.description && h("small", prose(spec.description)),
  );
  function read() {
    try {
      return spec.nullable && control.value === "" ? null : convert(control.value);
    } catch {
      control.focus();
      throw new Error(`${name} is not valid: it takes ${hint}. Nothing was sent.`);
    }
  }
  return { element, changed, read };
}

function editor(spec, initial) {
  const options = spec.enum ?? (spec.type === "boolean" ? [true, false] : null);
  if (options) {
    const all = [...new Set([initial, ...options, ...(spec.nullable ? [null] : [])])];
    const words = (option) => (option === undefined ? "Choose…" : source(option).replace(/^"(.+)"$/, "$1"));
    const select = h("select", all.map((option, at) => h("option", { value: at }, words(option))));
    return [select, "", (at) => all[at]];
  }
  if (spec.type === "integer" || spec.type === "number") {
    const input = h("input.mono", { value: initial == null ? "" : source(initial), autocomplete: "off" });
    if (spec.minimum >= 0 || spec.exclusiveMinimum >= 0) input.inputMode = "decimal";
    return [input, spec.type === "integer" ? "a whole number" : "a number such as 1250.5", number];
  }
  const untyped = !spec.type && !spec.anyOf && !spec.oneOf;
  if (untyped && initial === undefined) return [area(""), "text, or JSON", jsonOrText];
  // A text box would hide invisible characters and change line ends, so such text is edited as JSON.
  const plain = typeof initial === "string" ? !hasUnseen(initial) : initial == null && !untyped;
  if (plain && (spec.type === "string" || untyped)) return [area(initial ?? ""), spec.format ?? "text", String];
  return [area(initial === undefined ? "" : source(initial)), "JSON", parse];
}

function area(text) {
  const rows = Math.min(text.split("\n").length + Math.floor(text.length / 60), 16);
  return h("textarea.mono", { rows, spellcheck: "false", autocapitalize: "off" }, text);
}

function number(text) {
  if (!/^\s*-?\d+(\.\d+)?(e[-+]?\d+)?\s*$/i.test(text)) throw new SyntaxError();
  return parse(text);
}

function jsonOrText(text) {
  try {
    return parse(text);
  } catch {
    return text;
  }
}
