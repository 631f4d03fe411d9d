// Work that takes time: polling, loading, and actions that can fail.

import { ApiError } from "./api.js";
import { button, fill, h, setText } from "./dom.js";

const RETRY_MS = 2000;
const link = (view, text) => h("a", { href: `#/${view}` }, text);
const REMEDIES = {
  switch_on: () => [link("bench", "Switch them on under Bench"), "."],
  enter_figures: () => "Go back, and choose Upload figures.",
  import_trace: () => "If it is a trace, go back and choose Upload a capture.",
  list_runs: () => ["It may have been deleted. ", link("compare", "Compare"), " lists the runs."],
  show_run: () => "Find it in the list of runs.",
};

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
    if (error instanceof ApiError) showProblem(problem, error);
    else if (error.name !== "AbortError") throw error;
    return false;
  }
}

function showProblem(problem, { message, remedy }) {
  if (!remedy) setText(problem, message);
  else if (!problem.textContent.startsWith(message))
    fill(problem, message, " ", REMEDIES[remedy]?.());
}

/** Makes a handler for a click or a form, which ignores repeats until the task is over. */
export function action(problem, task, { takesDoubleClicks = false } = {}) {
  return async (event) => {
    event.preventDefault();
    const control = event.currentTarget;
    if (control.ariaBusy || (event.detail > 1 && !takesDoubleClicks)) return;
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
