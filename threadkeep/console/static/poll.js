// Keeps pages up to date, and says so when it cannot.

import { blockControls, h, patch } from "./dom.js";
import { prose } from "./text.js";

let touched = 0;
let pressed = false;
for (const type of ["pointerdown", "pointerup", "pointercancel", "blur"]) {
  addEventListener(type, () => ([pressed, touched] = [type === "pointerdown", performance.now()]));
}

/** Whether a finger or a mouse button is down, or has only just come up. */
export const touching = () => pressed || performance.now() - touched < 300;

const failing = new Map();

function showTrouble() {
  const errors = [...failing.values()];
  const error = errors.find((each) => each.reload) ?? errors[0];
  blockControls(errors.some((each) => each.blocking));
  patch(document.getElementById("trouble"), error?.message, () => {
    if (error?.reload) return [prose(error.message), h("button.small", { onclick: () => location.reload() }, "Reload")];
    return error && prose(`Not up to date. ${error.message} Trying again…`);
  });
}

/**
 * Run `work` every `ms` while the tab shows, until `signal` aborts. Returns a function that runs it now.
 * If what it asks for no longer exists, `gone` is called and the polling ends.
 */
export function poll(signal, ms, work, gone) {
  let timer;
  let last = Promise.resolve();
  function report(error) {
    if (error && !signal.aborted) failing.set(work, error);
    else failing.delete(work);
    showTrouble();
  }
  async function once() {
    clearTimeout(timer);
    if (signal.aborted) return;
    const error = await work().then(
      () => null,
      (thrown) => thrown,
    );
    const ended = error?.gone && gone;
    report(ended ? null : error);
    if (ended) gone();
    else timer = setTimeout(now, document.hidden ? 30_000 : ms);
  }
  const now = () => (last = last.then(once));
  document.addEventListener("visibilitychange", () => document.hidden || now(), { signal });
  for (const type of ["focus", "online", "offline"]) addEventListener(type, now, { signal });
  signal.addEventListener("abort", () => report());
  timer = setTimeout(now, ms);
  return now;
}
