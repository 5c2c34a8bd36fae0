// Talks to the server, wherever it is mounted.

import { fill, query } from "./dom.js";

export const root = new URL("../../../", import.meta.url);

export const get = (path, params = {}) => send("GET", path + query(params));
export const post = (path, body = {}) => send("POST", path, body);

export async function send(method, path, body) {
  const request = { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  if (method === "GET") request.signal = AbortSignal.timeout(30_000);
  let response, data;
  try {
    response = await fetch(new URL(path, root), request);
    data = parse((await response.text()) || "null");
  } catch {
    const doubt = method === "GET" ? "" : " This may or may not have gone through; it is safe to look again.";
    throw new Error(`The server did not answer.${doubt}`);
  }
  if (response.ok) return data;
  const detail = response.status === 401 ? "You are signed out. Reload the page to sign in." : data?.detail;
  throw Object.assign(new Error(detail ?? `The server answered ${response.status}.`), { data });
}

/** JSON in which an integer too large for JavaScript keeps its digits, or else says that it has lost them. */
export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, context) => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
    return context ? JSON.rawJSON(context.source) : `about ${value} (too long for this browser)`;
  });
}

let touched = 0;
let pressed = false;
for (const type of ["pointerdown", "pointerup", "pointercancel", "blur"]) {
  addEventListener(type, () => ([pressed, touched] = [type === "pointerdown", performance.now()]));
}

/** Whether a finger or a mouse button is down, or has only just come up. */
export const touching = () => pressed || performance.now() - touched < 300;

const failing = new Map();

/** Run `work` every `ms` while the tab shows, until `signal` aborts. Returns a function that runs it now. */
export function poll(signal, ms, work) {
  let timer;
  let last = Promise.resolve();
  function report(problem) {
    if (problem && !signal.aborted) failing.set(work, problem);
    else failing.delete(work);
    const [first] = failing.values();
    fill(document.getElementById("trouble"), first && `Not up to date. ${first}`);
  }
  async function once() {
    clearTimeout(timer);
    if (signal.aborted) return;
    await work().then(() => report(), (error) => report(error.message));
    timer = setTimeout(now, document.hidden ? 30_000 : ms);
  }
  const now = () => (last = last.then(once));
  document.addEventListener("visibilitychange", () => document.hidden || now(), { signal });
  signal.addEventListener("abort", () => report());
  timer = setTimeout(now, ms);
  return now;
}

/** Who is signed in. */
export const me = await get("session");
export const may = (right) => me.rights.includes(right);

let drawings;

/** The server's graphs, by name. */
export async function graphs() {
  return (drawings ??= new Map(Object.entries(await get("console/graphs"))));
}
