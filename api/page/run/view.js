// One run: its state, trace and figures. It follows a run that is going on.

import { api } from "../common/api.js";
import { badge, button, card, empty, fill, h, row } from "../common/dom.js";
import { count, dateTime, duration } from "../common/format.js";
import { metaBadges } from "../common/meta.js";
import { onService } from "../common/service.js";
import { action, attempt, every, inTurn, loaded, problemLine } from "../common/tasks.js";
import { hasEnded, progressLine, runControl } from "../start/queue.js";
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
    const [run, figures] = await Promise.all([api(path, { signal }), api("/figures", { signal })]);
    return runPage(run, figures, query, signal);
  });
}

function runPage(first, figures, query, signal) {
  let run = first;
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
    const onDeleted = () => location.replace("#/compare");
    const canBeGated = hasEnded(run) && run.kind !== "entered";
    const gate =
      canBeGated &&
      button(
        "Gate",
        action(problem, () => askToGate(run, reload)),
      );
    const controls = [runControl(run, problem, reload), gate, runActions(run, reload, onDeleted)];
    fill(heading, headingOf(run, progress.element, controls));
    fill(tables, tableCards(run, figures, viewer));
  };
  const reload = inTurn(() =>
    attempt(fault, async () => {
      run = await api(`/runs/${run.id}`, { signal });
      progress.show(run);
      show();
      await showTrace();
    }),
  );
  const outline = (it) => [it.state, it.progress?.step, it.marks.length, it.warnings.length].join();
  const follow = () =>
    attempt(fault, async () => {
      const light = await api(`/runs/${run.id}`, { query: { segments: false }, signal });
      if (outline(light) !== outline(run)) return reload();
      run = { ...light, segments: run.segments };
      progress.show(run);
      await showTrace();
    });

  show();
  // Once it is on the page, where the trace has its width.
  requestAnimationFrame(async () => {
    await showTrace();
    panel.show(viewer.plot.state.selection);
    every(EVERY_MS, signal, () => hasEnded(run) || follow());
  });
  onService(["connection", "runs"], signal, follow);
  const trace =
    run.kind !== "entered" && card("Trace", noTrace, viewer.element, events.element, panel.element);
  return [heading, problem, fault, trace, tables, explanation];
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
  ];
}
