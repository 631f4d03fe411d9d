// What a run would do, and the question before one that destroys data or cuts power.

import { ApiError } from "../common/api.js";
import { ask } from "../common/dialog.js";
import { badge, facts, h, table, warnings } from "../common/dom.js";
import { bytes, duration } from "../common/format.js";

export function planSummary(plan) {
  const rows = plan.steps.map((step) => [
    [
      step.name,
      step.phase !== "steps" && ` (${step.phase})`,
      warnings([step.unsupported].filter(Boolean)),
    ],
    [step.overwrites && badge("overwrites"), step.cuts_power && badge("cuts power")],
    step.reused ? "reused" : step.unsupported ? "left out" : plannedTime(step),
  ]);
  const dangers = dangersOf(plan);
  return [
    facts([
      ["time", plan.time_text],
      ["disk", `about ${bytes(plan.disk_bytes)}`],
      ["destroys", !plan.destroys.length && "nothing"],
    ]),
    dangers.length > 0 && dangerList(dangers),
    h(
      "div",
      { class: "tall" },
      table([`steps (${plan.steps.length})`, "effects", "time"], rows, 2),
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
  const takes = `It takes ${plan.time_text}.`;
  ask({
    title: `${plan.name}: are you sure?`,
    body: [dangerList(dangers), h("p", {}, takes, plan.simulated && " The bench is simulated.")],
    verb: `${plan.destroys.length ? "Destroy the data" : "Cut the power"} and ${verb}`,
    isDangerous: true,
    act,
  });
}

function plannedTime({ planned_s, range_s }) {
  return (range_s ?? [planned_s]).map(duration).join(" to ");
}

function dangersOf({ destroys, risks, steps }) {
  const cuts = steps.some((step) => step.cuts_power) ? ["Cuts the drive's power."] : [];
  return [...destroys.map((what) => `Destroys: ${what}.`), ...cuts, ...risks.map((it) => `${it}.`)];
}

function dangerList(dangers) {
  return h(
    "ul",
    { class: "dangers" },
    dangers.map((text) => h("li", {}, text)),
  );
}
