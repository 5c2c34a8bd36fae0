// The controls above a list, whose values are kept in the page's address.

import { h } from "./dom.js";

export const search = (name, label) => h("input", { name, type: "search", placeholder: label, "aria-label": label });

/** `options` are values, or pairs of a value and its label. `any` is the label of no choice. */
export function choice(name, label, any, options) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h(
    "select",
    { name, "aria-label": label },
    [["", any], ...pairs].map(([value, text]) => h("option", { value }, text)),
  );
}

export const statuses = (table) => Object.entries(table).map(([status, [label]]) => [status, label]);

/** Have a select offer these values too. */
export function offer(select, values) {
  const known = new Set([...select.options].map((option) => option.value));
  select.append(...values.filter((value) => !known.has(value)).map((value) => h("option", { value }, value)));
}

/** `changed` is called once the typing pauses. */
export function filterForm(content, changed) {
  let timer;
  function oninput() {
    clearTimeout(timer);
    timer = setTimeout(changed, 200);
  }
  const element = h("form.filters", { role: "search", oninput, onsubmit: (event) => event.preventDefault() }, content);
  const fields = [...element.querySelectorAll("[name]")];
  return {
    element,
    read: () => Object.fromEntries(fields.map(({ name, value }) => [name, value.trim()])),
    write(params) {
      for (const field of fields) {
        const wanted = params[field.name] ?? "";
        if (field.options) offer(field, [wanted]);
        if (field.value.trim() !== wanted) field.value = wanted;
      }
    },
  };
}
