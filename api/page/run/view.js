// One run: its state, trace and figures. It follows a run that is going on.

import { api } from "../common/api.js";
import { badge, button, card, empty, fill, h, row } from "../common/dom.js";
import { count, dateTime, duration } from "../common/format.js";
import { metaBadges } from "../common/meta.js";
import { forOperators, onService } from "../common/service.js";
import { action, attempt, every, inTurn, loaded, problemLine } from "../common/tasks.js";
import { hasEnded, progressLine, runControl } from "../start/queue.js";
import { pauses } from "../trace/gaps.js";
import { Viewer } from "../trace/viewer.js";
import { runActions } from "./actions.js";
import { EventStepper } from "./events.js";
import { explanationCard } from "./explanation.js";
import { askToGate } from "./gate.js";
import { RangePanel } from "./range.js";
import { findingLines } from "./segments.js";
import { tableCards } from "./tables.js";

const EVERY_MS = 1000;

export function runView({ key, query, signal }) {
  const path = `/runs/${encodeURIComponent(key ?? "-")}`;
  return loaded(signal, async () => {
    const revision = await api(`${path}/revision`, { signal });
    const [run, figures] = await Promise.all([api(path, { signal }), api("/figures", { signal })]);
    return runPage(run, revision, figures, query, signal);
  });
}

function runPage(first, firstRevision, figures, query, leaving) {
  let [run, revision] = [first, firstRevision];
  const deleted = new AbortController();
  const signal = AbortSignal.any([leaving, deleted.signal]);
  const page = h("div", { class: "stack" });
  const [heading, tables] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
  const [problem, fault, progress] = [problemLine(), problemLine(), progressLine(run)];
  const noTrace = empty();
  const viewer = new Viewer(query, signal, (range) => panel.show(range));
  const panel = new RangePanel(run.id, viewer, signal, () => reload());
  const events = new EventStepper(run.id, viewer, signal);
  const explanation = explanationCard(run.id, signal);

  const showTrace = () => {
    fill(noTrace, hasEnded(run) ? "This run has no samples." : "Waiting for its first samples…");
    noTrace.hidden = run.samples > 0;
    for (const it of [viewer.element, panel.element, events.element, explanation])
      it.hidden = !run.samples;
    panel.onNewSamples(viewer.endS);
    return run.samples && viewer.show(run);
  };
  const show = () => {
    document.title = `${run.name} · powerrig`;
    const onDeleted = () => {
      deleted.abort();
      location.replace("#/compare");
    };
    const canBeGated = hasEnded(run) && run.kind !== "entered";
    const gate =
      canBeGated &&
      forOperators(
        button(
          "Gate",
          action(problem, () => askToGate(run, reload)),
        ),
      );
    const controls = [runControl(run, problem, reload), gate, runActions(run, reload, onDeleted)];
    fill(heading, headingOf(run, progress.element, controls));
    fill(tables, tableCards(run, figures, viewer, reload));
  };
  const reload = inTurn(() =>
    attempt(fault, async () => {
      revision = await api(`/runs/${run.id}/revision`, { signal });
      run = await api(`/runs/${run.id}`, { signal });
      progress.show(run);
      show();
      await showTrace();
    }),
  );
  const outline = (it) => [it.state, it.progress?.step, it.marks.length, it.warnings.length].join();
  const follow = async () => {
    const light = await api(`/runs/${run.id}`, { query: { segments: false }, signal });
    if (outline(light) !== outline(run)) return reload();
    run = { ...light, segments: run.segments };
    progress.show(run);
    await showTrace();
  };
  const showDeleted = () => {
    deleted.abort();
    for (const dialog of document.querySelectorAll("dialog")) dialog.close();
    const list = h("a", { href: "#/compare" }, "Compare");
    const text = ["This run has been deleted. ", list, " lists the others."];
    fill(page, h("h1", {}, run.name), h("p", { class: "problem", role: "alert" }, text));
  };
  /** Somebody else may change or delete a run, even after it has ended. */
  const watch = () =>
    attempt(fault, async () => {
      try {
        if ((await api(`/runs/${run.id}/revision`, { signal })) !== revision) await reload();
        else if (!hasEnded(run)) await follow();
      } catch (error) {
        if (error.status !== 404) throw error;
        showDeleted();
      }
    });

  show();
  // Once it is on the page, where the trace has its width.
  requestAnimationFrame(async () => {
    await showTrace();
    panel.show(viewer.plot.state.selection);
    every(EVERY_MS, signal, watch);
  });
  onService(["connection", "runs"], signal, watch);
  const trace =
    run.kind !== "entered" && card("Trace", noTrace, viewer.element, events.element, panel.element);
  return fill(page, heading, problem, fault, trace, tables, explanation);
}

function headingOf(run, progress, controls) {
  const about = [
    run.drive?.model,
    dateTime(run.created_at),
    run.period_s && hasEnded(run) && `${count(run.samples)} samples at ${duration(run.period_s)}`,
    run.owner && `by ${run.owner}`,
    `run ${run.id.slice(0, 8)}`,
  ];
  return [
    row(h("h1", {}, run.name), progress, h("span", { class: "row end" }, controls)),
    row(
      run.simulated &&
        h("span", { class: "simulated" }, "SIMULATED: no physical drive was measured"),
      h("span", { class: "muted" }, about.filter(Boolean).join(" · ")),
      run.tags.map((tag) => h("span", { class: "badge" }, tag)),
      metaBadges(run.meta),
      run.kind === "entered" && badge("entered"),
    ),
    run.error && h("p", { class: "problem" }, run.error),
    findingLines(run),
    run.sources.length > 0 &&
      pauses(run).map(([atS, , words]) =>
        h(
          "p",
          { class: "muted" },
          `At ${atS.toFixed(1)} s it ${words}, which the trace leaves out.`,
        ),
      ),
  ];
}
