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
import { onService, refreshBench, service } from "../common/service.js";
import { action, problemLine } from "../common/tasks.js";

export function outputsCard(signal) {
  const [body, problem] = [h("fieldset", { class: "stack" }), problemLine()];
  const inUse = h("p", { class: "muted" }, "A sequence is using the drive, so these are locked.");
  const showPower = () => fill(body, controls(service.bench, problem));
  const showLock = () => {
    body.disabled = service.queue[0]?.kind === "sequence";
    inUse.hidden = !body.disabled;
  };
  onService(["bench"], signal, showPower);
  onService(["runs"], signal, showLock);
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

function controls(bench, problem) {
  const power = bench?.power;
  if (!power) return empty(bench ? "The meter does not answer." : "Loading…");
  if (!power.abilities.length) return empty("This meter has no outputs.");
  const cut = (title, verb, json) => () => {
    const body = h("p", {}, "The drive loses its power, and its host loses the drive.");
    ask({ title, body, verb, isDangerous: true, act: () => change(json) });
  };
  const switches = power.abilities.includes("switch") && [
    power.on !== true &&
      button(
        "Switch on",
        action(problem, () => change({ on: true })),
        { name: "switch" },
      ),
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
    power.abilities.includes("voltage") && rails.map((it) => voltageForm(...it, problem)),
  ];
}

function voltageForm(name, { set_v, min_v, max_v }, problem) {
  const limits = { type: "number", min: min_v, max: max_v, step: "any", required: true };
  const onsubmit = action(problem, (values) => change({ volts: { [name]: Number(values[name]) } }));
  return h(
    "form",
    { class: "row", onsubmit },
    field(`${name} rail, ${min_v} to ${max_v} V`, input(name, { value: set_v, ...limits })),
    submit(`Set ${name}`, { class: false }),
  );
}
