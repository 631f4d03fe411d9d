// Making a baseline, holding a run against one, and what came of that.

import { runLink } from "../common/address.js";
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
  select,
  table,
  unseen,
} from "../common/dom.js";
import { typedPairs } from "../common/meta.js";
import { forOperators } from "../common/service.js";
import { attempt, problemLine } from "../common/tasks.js";

export function gateCard({ gate }) {
  return gate && card("Gate", row(badge(gate.outcome)), h("p", { class: "lines" }, gate.summary));
}

/** It asks for them when it is opened. */
export function baselinesCard(signal) {
  const [body, problem] = [h("div"), problemLine()];
  const remove = (name) => () =>
    ask({
      title: `Delete the baseline ${name}?`,
      body: h("p", {}, "Its runs are kept."),
      verb: "Delete it",
      isDangerous: true,
      act: () => api(`/baselines/${encodeURIComponent(name)}`, { method: "DELETE" }).then(show),
    });
  const show = () =>
    attempt(problem, async () => {
      const rows = (await api("/baselines", { signal })).map(({ name, runs, tolerances }) => [
        name,
        runs.map((id) => [h("a", { href: runLink(id) }, id.slice(0, 8)), " "]),
        tolerances.join(", "),
        forOperators(button("Delete", remove(name), { name: `delete ${name}` })),
      ]);
      const headings = ["baseline", "runs", "tolerances", unseen("actions")];
      fill(body, rows.length ? table(headings, rows, 4) : empty("There is no baseline yet."));
    });
  return card(
    "Baselines",
    h("details", { ontoggle: show }, h("summary", {}, "Show them"), problem, body),
  );
}

export async function askToGate(run, then) {
  const names = (await api("/baselines")).map((it) => it.name);
  const none = empty("There is no baseline yet. Pick runs under Compare, and save them as one.");
  ask({
    title: `Hold ${run.name} against a baseline`,
    body: names.length
      ? [field("Baseline", select("baseline", names, run.gate?.baseline)), criteriaFields()]
      : none,
    verb: names.length ? "Judge" : "Close",
    async act(values) {
      if (!names.length) return;
      await api(`/runs/${run.id}/gate`, {
        json: { baseline: values.baseline, ...criteria(values) },
      });
      await then();
      document.querySelector('[aria-label="Gate"]')?.scrollIntoView({ block: "center" });
    },
  });
}

export function askToSaveBaseline(runs) {
  ask({
    title: `Save ${runs.length === 1 ? "this run" : `these ${runs.length} runs`} as a baseline`,
    body: [
      field("Name", input("name", { required: true })),
      criteriaFields(),
      field("Replace a baseline of that name", input("replace", { type: "checkbox" })),
    ],
    verb: "Save",
    async act(values) {
      await api("/baselines", {
        json: { name: values.name, runs, replace: Boolean(values.replace), ...criteria(values) },
      });
      const list = document.querySelector('[aria-label="Baselines"] details');
      list.open = true;
      list.dispatchEvent(new Event("toggle"));
      list.scrollIntoView({ block: "center" });
    },
  });
}

function criteriaFields() {
  const tolerances = { name: "tolerances", rows: 2, placeholder: "3%\nidle=5mW" };
  return [
    field("Tolerances, one on each line", h("textarea", tolerances)),
    field("Findings to accept, by code", input("accept", { placeholder: "polled" })),
  ];
}

function criteria({ tolerances, accept }) {
  return { tolerances: typedPairs(tolerances), accept: accept.split(/[\s,]+/).filter(Boolean) };
}
