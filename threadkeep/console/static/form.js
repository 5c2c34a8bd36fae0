// A form made from a JSON Schema, with fields inside fields. What was not touched is read back exactly as it was.

import { fill, h } from "./dom.js";
import { inputFor, json } from "./inputs.js";
import { resolved } from "./schema.js";
import { exact, prose, value } from "./text.js";

/** A mistake that is already shown beside its field. */
class Mistake extends Error {}

/**
 * `read()` gives the whole value, and `changes()` only the top fields that differ. Both throw if something is amiss.
 * `blame(text)` shows the server's refusal beside the field that it names. Only `editable` fields can be changed.
 */
export function schemaForm(schema, initial, { label, required = true, editable } = {}) {
  const form = { schema, editable, fields: new Map() };
  const top = field(form, [], schema, initial, { label, required });
  function read() {
    for (const each of form.fields.values()) each.complain(null);
    return top.read();
  }
  function changes() {
    const differs = ([name, item]) => JSON.stringify(item) !== JSON.stringify(initial[name]);
    return Object.fromEntries(Object.entries(read()).filter(differs));
  }
  function blame(text) {
    const names = (path) => text.includes(` ${path}: `) || text.includes(`\n${path}\n`);
    const shown = [...form.fields].filter(([, each]) => top.element.contains(each.element));
    const [, culprit] = shown.findLast(([path]) => path && names(path)) ?? [null, top];
    culprit.complain(text);
  }
  return { element: top.element, read, changes, blame };
}

function field(form, path, schema, initial, { label, required, remove }) {
  const spec = resolved(schema, form.schema, initial);
  const nested = ["object", "array"].includes(spec.type) && !spec.enum;
  const name = label ?? path.join(".");
  const [body, hint, problem] = [h("div.body"), h("small"), h("p.problem", { role: "alert" })];
  const toggle = nested && path.length > 0 && smallButton("JSON", switchEditor);
  const title = label ?? (typeof path.at(-1) === "number" ? `Item ${path.at(-1) + 1}` : path.at(-1));
  const element = h(
    nested && path.length ? "div.field.nested" : "div.field",
    { oninput: touch, onchange: touch },
    title &&
      h("div.label", h("strong", exact(title)), hint, h("span.end", toggle, remove && smallButton("Remove", remove))),
    path.length > 0 && spec.description && h("small", prose(spec.description)),
    body,
    problem,
  );
  let [editor, touched] = [null, false];

  function touch() {
    touched = true;
    if (problem.firstChild) complain(null);
    element.classList.add("changed");
  }

  function use(chosen) {
    editor = chosen;
    editor.control?.setAttribute("aria-label", name);
    fill(body, editor.control ?? editor.element, editor.extra);
    fill(hint, editor.hint);
    if (toggle) toggle.ariaPressed = Boolean(editor.control);
  }

  function fieldsFor(content) {
    // A value that is absent gets its fields on request, since a schema can contain itself.
    if (content == null && !required) return absent(() => use(fieldsFor(spec.type === "array" ? [] : {})));
    return (spec.type === "array" ? listEditor : objectEditor)(form, path, spec, content ?? undefined);
  }

  function switchEditor() {
    try {
      const now = read();
      const fits = now == null || (typeof now === "object" && Array.isArray(now) === (spec.type === "array"));
      use(editor.control && fits ? fieldsFor(now) : json(now));
    } catch (error) {
      if (!(error instanceof Mistake)) throw error;
      if (!touched) use(json(initial));
    }
  }

  function complain(text) {
    fill(problem, text && prose(text));
    editor.control?.setAttribute("aria-invalid", Boolean(text));
    if (!text) return;
    editor.control?.focus({ preventScroll: true });
    problem.scrollIntoView({ block: "center" });
  }

  function read() {
    if (!touched && initial !== undefined) return initial;
    try {
      const given = editor.read();
      if (given !== undefined) return given;
      if (spec.nullable && (required || initial !== undefined)) return null;
      if (required || initial !== undefined) throw new Error("This needs a value.");
    } catch (error) {
      if (!(error instanceof Mistake)) complain(error.message);
      throw error instanceof Mistake ? error : new Mistake(`${name} is not valid. Nothing was sent.`);
    }
  }

  use(nested ? fieldsFor(initial) : inputFor(spec, initial));
  form.fields.set(path.join("."), { element, complain });
  return { element, read, complain };
}

function objectEditor(form, path, spec, initial = {}) {
  const [specs, values] = [new Map(Object.entries(spec.properties ?? {})), new Map(Object.entries(initial))];
  const names = [...new Set([...values.keys(), ...specs.keys()])];
  if (!names.length) return json(initial);
  const fields = names.map((name) => {
    if (!path.length && form.editable && !form.editable.includes(name)) return [name, locked(name, values.get(name))];
    const schema = specs.get(name) ?? spec.additionalProperties;
    return [name, field(form, [...path, name], schema, values.get(name), { required: spec.required?.includes(name) })];
  });
  const read = () =>
    Object.fromEntries(fields.map(([name, each]) => [name, each.read()]).filter(([, item]) => item !== undefined));
  return {
    element: h(
      "div.fields",
      fields.map(([, each]) => each.element),
    ),
    read,
  };
}

function listEditor(form, path, spec, initial = []) {
  const list = h("div.fields");
  let items = [];
  /** Items are numbered by their place, so a change draws them anew. It waits until those that stay are valid. */
  function redraw(staying, ...added) {
    try {
      draw([...staying.map((item) => item.read()), ...added]);
      list.dispatchEvent(new Event("change", { bubbles: true }));
    } catch (error) {
      if (!(error instanceof Mistake)) throw error;
    }
  }
  const remove = (at) => redraw(items.toSpliced(at, 1));
  function append(content) {
    const at = items.length;
    const schema = spec.prefixItems?.[at] ?? spec.items;
    items.push(field(form, [...path, at], schema, content, { required: true, remove: () => remove(at) }));
    list.append(items[at].element);
  }
  function draw(contents) {
    items = [];
    fill(list);
    for (const content of contents) append(content);
  }
  draw(initial);
  const add = smallButton("Add an item", () => redraw(items, undefined));
  return { element: [list, add], read: () => items.map((item) => item.read()) };
}

function absent(give) {
  function onclick(event) {
    event.target.dispatchEvent(new Event("change", { bubbles: true }));
    give();
  }
  return { element: smallButton("Give a value", onclick), hint: "not given", read: () => undefined };
}

function locked(name, content) {
  const label = h("div.label", h("strong", exact(name)), h("small", "cannot be edited"));
  return { element: content !== undefined && h("div.field", label, value(content)), read: () => content };
}

const smallButton = (label, onclick) => h("button.link", { type: "button", onclick }, label);
