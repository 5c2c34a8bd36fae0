// Talks to the server, wherever it is mounted.

import { query } from "./dom.js";

export const root = new URL("../../../", import.meta.url);
const PATIENCE_MS = 15_000;

export const get = (path, params = {}) => exchange("GET", path + query(params));
export const post = (path, body = {}) => send("POST", path, body);

/** Changes something, but only in the name that this page shows. */
export async function send(method, path, body) {
  await checkSession().catch((error) => {
    throw Object.assign(error, { message: `${error.message} Nothing was sent.` });
  });
  return exchange(method, path, body);
}

/** An error is `blocking` if nothing else could be sent either, and asks for a `reload` if only that will help. */
const failure = (message, about) => Object.assign(new Error(message), about);

async function exchange(method, path, body) {
  const headers = { "content-type": "application/json" };
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) };
  let response, data;
  try {
    response = await fetch(new URL(path, root), request);
    data = parse((await response.text()) || "null");
  } catch {
    const what = request.signal.aborted ? `did not answer in ${PATIENCE_MS / 1000} seconds` : "cannot be reached";
    const doubt = method === "GET" ? "" : " This may or may not have gone through. The page will show which.";
    throw failure(`The server ${what}.${doubt}`, { blocking: true });
  }
  if (response.ok) return data;
  if (response.status === 401) {
    throw failure("You are signed out: your session has ended, or its token was revoked.", {
      blocking: true,
      reload: true,
    });
  }
  const about = { data, gone: data?.error === "NotFound", blocking: response.status === 503 };
  throw failure(data?.detail ?? `The server answered ${response.status}.`, about);
}

/** JSON in which an integer too large for JavaScript keeps its digits, or else says that it has lost them. */
export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, context) => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
    return context ? JSON.rawJSON(context.source) : `about ${value} (too long for this browser)`;
  });
}

/** Who was signed in when the page was loaded. */
export const me = await get("session");
export const may = (right) => me.rights.includes(right);

/** Tabs share one cookie, so signing in elsewhere changes who this page acts as. */
export async function checkSession() {
  const now = await get("session");
  if (["name", "role", "tenant"].every((field) => now[field] === me[field])) return;
  const message = `This browser is now signed in as ${now.name} (${now.role}), and this page was opened by ${me.name}.`;
  throw failure(message, { blocking: true, reload: true });
}

let drawings;

/** The server's graphs, by name. */
export async function graphs() {
  return (drawings ??= new Map(Object.entries(await get("console/graphs"))));
}
