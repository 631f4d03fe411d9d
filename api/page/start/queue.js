// Runs that are going on, waiting or just over, with cancel and resume.

import { runLink } from "../common/address.js";
import { api } from "../common/api.js";
import { ask } from "../common/dialog.js";
import { badge, button, card, empty, fill, h, setText } from "../common/dom.js";
import { timeLeft } from "../common/format.js";
import { forOperators, onService, refreshQueue, service } from "../common/service.js";
import { action, attempt, inTurn, problemLine } from "../common/tasks.js";
import { startIfConfirmed } from "./plan.js";

const RECENT = 3;
const MOST_RESUMABLE = 20;

export function hasEnded(run) {
  return !["queued", "running"].includes(run.state);
}

/** `onNewest` is given the run that was started last, if there is one. */
export function queueCard(signal, onNewest = () => {}) {
  const [list, problem] = [h("div", { class: "queue" }, empty("Loading…")), problemLine()];
  let lines = new Map();
  const showProgress = () => {
    for (const run of service.queue) lines.get(run.id)?.show(run);
  };
  const showRuns = inTurn(() =>
    attempt(problem, async () => {
      const [newest, resumable] = await Promise.all([
        api("/runs", { query: { limit: service.queue.length + RECENT }, signal }),
        api("/runs", { query: { limit: MOST_RESUMABLE, resumable: true }, signal }),
      ]);
      const isOver = (run) => hasEnded(run) && !service.queue.some((it) => it.id === run.id);
      const over = [...newest.filter(isOver).slice(0, RECENT), ...resumable.filter(isOver)];
      const runs = [...service.queue, ...new Map(over.map((run) => [run.id, run])).values()];
      onNewest(newest[0]);
      lines = new Map(runs.map((run) => [run.id, progressLine(run, true)]));
      const rows = runs.map((run) => [
        h("a", { href: runLink(run.id), name: run.id }, run.name),
        lines.get(run.id).element,
        h("span", {}, runControl(run, problem)),
      ]);
      fill(list, rows.length ? rows : empty("Nothing has run yet."));
    }),
  );
  onService(["runs", "connection"], signal, showRuns);
  onService(["queue", "bench"], signal, showProgress);
  showRuns();
  return card("Queue", list, problem);
}

/** A run that did not finish has a verdict too, but its error says more. */
export function outcomeBadges({ state, verdict }) {
  return [badge(state), state === "finished" && badge(verdict)];
}

/** It changes in place, so that nothing loses the focus. */
export function progressLine(first, withError = false) {
  const [state, text] = [h("span"), h("span", { class: "muted" })];
  const bar = h("progress", { "aria-label": "Progress" });
  const show = (run) => {
    const { step, steps, name, elapsed_s, remaining_s } = run.progress ?? {};
    fill(state, outcomeBadges(run));
    bar.hidden = typeof remaining_s !== "number";
    if (!bar.hidden) bar.value = elapsed_s / (elapsed_s + remaining_s || 1);
    const at = run.kind === "sequence" ? `${step + 1} of ${steps}: ${name}, ` : "";
    const isHeld = run.state === "queued" && run.kind === "sequence" && service.bench?.trip;
    const held = isHeld ? "It waits until the outputs are switched on, as a limit tripped." : "";
    const error = withError && run.state !== "cancelled" && run.error;
    setText(text, run.progress ? at + timeLeft(run) : error || held);
  };
  show(first);
  return { element: h("span", { class: "row" }, state, bar, text), show };
}

export function runControl(run, problem, onChange = () => {}) {
  const post = async (what) => {
    await api(`/runs/${run.id}/${what}`, { method: "POST" });
    await refreshQueue();
    onChange();
  };
  const name = `control ${run.id}`;
  if (!hasEnded(run)) {
    const body = h("p", {}, "Its finished segments and samples are kept, and its teardown runs.");
    const question = {
      title: `Cancel ${run.name}?`,
      body,
      verb: "Cancel the run",
      isDangerous: true,
    };
    return forOperators(
      button("Cancel", () => ask({ ...question, act: () => post("cancel") }), { name }),
    );
  }
  const resume = action(problem, async () =>
    startIfConfirmed(
      () => api(`/runs/${run.id}/resume`),
      "resume",
      () => post("resume"),
    ),
  );
  return (
    run.kind === "sequence" &&
    run.state !== "finished" &&
    forOperators(button("Resume", resume, { name }))
  );
}
