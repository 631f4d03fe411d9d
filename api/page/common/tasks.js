// Work that takes time: polling, loading, and actions that can fail.

import { ApiError } from "./api.js";
import { button, fill, h, setText } from "./dom.js";

const RETRY_MS = 2000;

/** Repeats a task until `signal` aborts. Calls never overlap, and a hidden page makes none. */
export async function every(intervalMs, signal, task) {
  while (!signal?.aborted) {
    if (!document.hidden) await task();
    await new Promise((resolve) => setTimeout(resolve, intervalMs));
  }
}

/** Wraps a task so that calls never overlap. Calls made while it runs become one more run. */
export function inTurn(task) {
  let isBusy = false;
  let isWanted = false;
  return async () => {
    isWanted = true;
    if (isBusy) return;
    isBusy = true;
    try {
      while (isWanted) {
        isWanted = false;
        await task();
      }
    } finally {
      isBusy = false;
    }
  };
}

export function whenQuiet(delayMs, task) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(task, delayMs);
  };
}

export function problemLine() {
  return h("p", { class: "problem", role: "alert" });
}

/** Puts a refusal's words in `problem`. Returns whether the task succeeded. */
export async function attempt(problem, task) {
  try {
    await task();
    setText(problem, "");
    return true;
  } catch (error) {
    if (error instanceof ApiError) setText(problem, error.message);
    else if (error.name !== "AbortError") throw error;
    return false;
  }
}

/** Makes a handler for a click or a form, which ignores repeats until the task is over. */
export function action(problem, task) {
  return async (event) => {
    event.preventDefault();
    const control = event.currentTarget;
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    setText(problem, "");
    const values = control.elements && Object.fromEntries(new FormData(control));
    await attempt(problem, () => task(values));
    control.ariaBusy = null;
  };
}

/** Returns an element that `render` fills, and retries while the service is unreachable. */
export function loaded(signal, render, waiting = "Loading…") {
  const element = h("div", { class: "stack" });
  const load = async () => {
    const problem = problemLine();
    fill(element, h("p", { class: "empty loading", role: "status" }, waiting));
    await attempt(problem, async () => {
      try {
        fill(element, await render());
      } catch (error) {
        fill(element, problem, h("p", {}, button("Try again", load)));
        const retry = () => signal.aborted || (problem.isConnected && load());
        if (error.status === 0) setTimeout(retry, RETRY_MS);
        throw error;
      }
    });
  };
  load();
  return element;
}
