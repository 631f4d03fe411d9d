// What a run would do, and the question before one that destroys data or cuts power.

import { ApiError } from "../common/api.js";
import { ask } from "../common/dialog.js";
import { badge, facts, h, table, warnings } from "../common/dom.js";
import { bytes, duration } from "../common/format.js";

export function planSummary(plan) {
  const guess = plan.guessed_s ? `, of which ${duration(plan.guessed_s)} is a guess` : "";
  const rows = plan.steps.map((step) => [
    [
      step.name,
      step.phase !== "steps" && ` (${step.phase})`,
      warnings([step.unsupported].filter(Boolean)),
    ],
    [step.overwrites && badge("overwrites"), step.cuts_power && badge("cuts power")],
    step.reused ? "reused" : step.unsupported ? "left out" : duration(step.planned_s),
  ]);
  const dangers = dangersOf(plan);
  return [
    facts([
      ["time", `about ${duration(plan.planned_s)}${guess}`],
      ["disk", `about ${bytes(plan.disk_bytes)}`],
      ["destroys", !plan.destroys.length && "nothing"],
    ]),
    dangers.length > 0 && dangerList(dangers),
    h(
      "div",
      { class: "tall", tabindex: 0 },
      table([`steps (${plan.steps.length})`, "", "time"], rows, 2),
    ),
  ];
}

/** The plan is fetched again at the answer, as the drive or the service may have been changed. */
export async function startIfConfirmed(fetchPlan, verb, start) {
  const plan = await fetchPlan();
  const dangers = dangersOf(plan);
  if (!dangers.length) return start();
  const stakes = (it) => JSON.stringify([dangersOf(it), it.simulated]);
  const act = async () => {
    if (stakes(await fetchPlan()) === stakes(plan)) return start();
    throw new ApiError(
      "The bench has changed, so nothing was started. Go back, and look again.",
      409,
    );
  };
  const takes = `It takes about ${duration(plan.planned_s)}.`;
  ask({
    title: `${plan.name}: are you sure?`,
    body: [dangerList(dangers), h("p", {}, takes, plan.simulated && " The bench is simulated.")],
    verb: `${plan.destroys.length ? "Destroy the data" : "Cut the power"} and ${verb}`,
    isDangerous: true,
    act,
  });
}

function dangersOf({ destroys, steps }) {
  const cuts = steps.some((step) => step.cuts_power) ? ["Cuts the drive's power."] : [];
  return [...destroys.map((what) => `Destroys: ${what}.`), ...cuts];
}

function dangerList(dangers) {
  return h(
    "ul",
    { class: "dangers" },
    dangers.map((text) => h("li", {}, text)),
  );
}
