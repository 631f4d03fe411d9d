// Switching the outputs, and setting each rail within the bench's range.

import { api } from "../common/api.js";
import { ask } from "../common/dialog.js";
import {
  badge,
  button,
  card,
  empty,
  field,
  fill,
  h,
  input,
  row,
  submit,
  warnings,
} from "../common/dom.js";
import { forOperators, onService, refreshBench, service } from "../common/service.js";
import { action, problemLine } from "../common/tasks.js";

export function outputsCard(signal) {
  const [body, problem] = [h("fieldset", { class: "stack" }), problemLine()];
  const inUse = h("p", { class: "muted" }, "A sequence is using the drive, so these are locked.");
  const typed = new Map(); // voltages that are being typed outlast news from the bench
  const showPower = () => {
    const focused = document.activeElement;
    forOperators(fill(body, controls(service.bench, problem, typed)));
    if (body.contains(focused)) focused.focus();
  };
  const showLock = () => {
    body.disabled = service.queue[0]?.kind === "sequence" && !service.bench?.trip;
    inUse.hidden = !body.disabled;
  };
  onService(["bench"], signal, showPower);
  onService(["runs", "bench"], signal, showLock);
  showPower();
  showLock();
  return card("Outputs", inUse, body, problem);
}

async function change(json) {
  try {
    await api("/bench/power", { json });
  } finally {
    await refreshBench();
  }
}

function controls(bench, problem, typed) {
  const power = bench?.power;
  if (!power) return empty(bench ? "The meter does not answer." : "Loading…");
  if (!power.abilities.length) return empty("This meter has no outputs.");
  const cut = (title, verb, json) => () => {
    const body = h("p", {}, "The drive loses its power, and its host loses the drive.");
    ask({ title, body, verb, isDangerous: true, act: () => change(json) });
  };
  const switchOn = () => change({ on: true });
  const afterTrip = () => {
    const waiting = service.queue.length > 0 && h("p", {}, "The runs in the queue then start.");
    const body = [h("p", {}, bench.trip), waiting];
    ask({
      title: "Have you checked the drive?",
      body,
      verb: "Switch on",
      isDangerous: true,
      act: switchOn,
    });
  };
  const switches = power.abilities.includes("switch") && [
    (power.on !== true || bench.trip) &&
      button("Switch on", bench.trip ? afterTrip : action(problem, switchOn), { name: "switch" }),
    power.on !== false && [
      button("Switch off", cut("Switch the outputs off?", "Switch off", { on: false }), {
        name: "switch",
      }),
      button("Cycle", cut("Cycle the power?", "Cut it for 2 s", { cycle: "2s" })),
    ],
  ];
  const rails = Object.entries(power.rails).filter(([, rail]) => rail.used);
  return [
    row(badge({ true: "on", false: "off", null: "unknown" }[power.on]), switches),
    warnings(power.warnings),
    power.abilities.includes("voltage") && rails.map((it) => voltageForm(...it, problem, typed)),
  ];
}

function voltageForm(name, { set_v, min_v, max_v }, problem, typed) {
  const limits = { type: "number", min: min_v, max: max_v, step: "any", required: true };
  const oninput = () => typed.get(name).setAttribute("data-typed", "");
  if (!typed.has(name)) typed.set(name, input(name, { oninput }));
  const volts = Object.assign(typed.get(name), limits);
  if (!volts.hasAttribute("data-typed")) volts.value = set_v ?? "";
  const onsubmit = action(problem, async () => {
    await change({ volts: { [name]: volts.valueAsNumber } });
    volts.removeAttribute("data-typed");
  });
  return h(
    "form",
    { class: "row", onsubmit },
    field(`${name} rail, ${min_v} to ${max_v} V`, volts),
    submit(`Set ${name}`, { class: false }),
    set_v !== null && h("span", { class: "muted" }, `It is set to ${set_v} V.`),
  );
}
