// Builds elements. A string only ever becomes a text node or an attribute's value.

const SVG = new Set(["svg", "g", "path", "rect", "text", "marker", "title"]);

/** `h("a.quiet", { href }, "text")`. The attributes may be left out; those named `on…` are listeners. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) content.append(child);
  element.replaceChildren(content);
  return element;
}

const drawn = new WeakMap();

/** Fill the element only if `data` has changed, so that focus and selection outlive a poll. */
export function patch(element, data, render) {
  const key = JSON.stringify([data]);
  if (drawn.get(element) !== key) fill(element, render());
  drawn.set(element, key);
}

export function onScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** The address of a page of the console. */
export function to(page, params = {}) {
  return `#/${page}${query(params)}`;
}

export function query(params) {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== "");
  const pairs = given.flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

export const link = (page, params, ...label) => h("a", { href: to(page, params) }, label);

let blocked = false;

/** Holds the controls that change something. They are all disabled while nothing can be sent. */
export function controls(name, ...content) {
  return h(`fieldset.controls.${name}`, { disabled: blocked }, content);
}

export function blockControls(now) {
  blocked = now;
  for (const each of document.querySelectorAll("fieldset.controls")) each.disabled = now;
}

export function empty(heading, ...help) {
  return h("div.empty", h("h2", heading), h("p", help));
}

export function section(heading, ...content) {
  return h("section.part", h("h3", heading), content);
}

/** Pairs of a name and a value, less those with no value. */
export function facts(pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    given.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

/** A modal whose button, named `verb`, calls `act`. It stays open to say why if that fails. */
export function dialog(heading, content, { verb, act, danger }) {
  const problem = h("p.problem", { role: "alert" });
  const confirm = h(danger ? "button.danger" : "button.primary", verb);
  const close = h("button", { type: "button", onclick: () => box.close() }, "Go back");
  async function onsubmit(event) {
    event.preventDefault();
    confirm.disabled = true;
    await act().then(
      () => box.close(),
      (error) => fill(problem, error.message),
    );
    confirm.disabled = false;
  }
  const form = h(
    "form",
    { onsubmit },
    h("h2", heading),
    content,
    problem,
    h("div.buttons", close, controls("inline", confirm)),
  );
  const box = h("dialog", { onclose: () => box.remove(), "aria-label": heading }, form);
  document.body.append(box);
  box.showModal();
  return box;
}
