// Choosing a suite or writing a sequence, checking it, and starting it.

import { remember } from "../common/address.js";
import { api, startRun } from "../common/api.js";
import { button, card, field, fill, h, row, select, setText } from "../common/dom.js";
import { metaField, typedMeta } from "../common/meta.js";
import { forOperators, mayOperate, onService, refreshQueue } from "../common/service.js";
import { action, attempt, inTurn, loaded, problemLine, whenQuiet } from "../common/tasks.js";
import { Editor } from "./editor.js";
import { parameterForm } from "./parameters.js";
import { planSummary, startIfConfirmed } from "./plan.js";
import { queueCard } from "./queue.js";

const OWN = "yaml";
const CHECK_AFTER_MS = 350;

export function startView({ query, signal }) {
  const form = loaded(signal, async () =>
    sequenceCards(await api("/suites", { signal }), query, signal),
  );
  return [h("h1", {}, "Start a run"), queueCard(signal), form];
}

function sequenceCards(suites, query, signal) {
  const first = query.get("suite") ?? "demo";
  const [settings, summary] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
  const [fault, problem] = [problemLine(), problemLine()];
  let request;

  const check = inTurn(async () => {
    const json = request();
    const isSound = await attempt(fault, async () => {
      fill(summary, planSummary(await api("/plans", { json, signal })));
    });
    if (!isSound) fill(summary);
    editor.showFault(json.yaml === undefined ? "" : fault.textContent);
    start.disabled = !(isSound && mayOperate());
    if (JSON.stringify(json) === JSON.stringify(request())) summary.ariaBusy = null;
  });
  const checkSoon = whenQuiet(CHECK_AFTER_MS, check);
  const noteChange = () => {
    remember({ suite: chooser.value, with: `${new URLSearchParams(request().parameters)}` });
    summary.ariaBusy = "true";
    setText(problem, "");
  };
  const onEdit = () => {
    noteChange();
    checkSoon();
  };
  const editor = new Editor(onEdit);

  const choose = (name, given = {}) => {
    const suite = suites.find((it) => it.name === name);
    chooser.value = suite ? name : OWN;
    if (suite) {
      const parameters = parameterForm(suite, given, onEdit);
      request = () => ({ suite: name, parameters: parameters.changed() });
      const copy = action(problem, () =>
        editor.copySuite(name, () => choose(OWN, parameters.changed())),
      );
      fill(
        settings,
        h("p", {}, suite.description),
        parameters.element,
        fault,
        row(button("Edit as YAML", copy)),
      );
    } else {
      request = () => ({ yaml: editor.text, parameters: given });
      const listed = Object.entries(given).map((pair) => pair.join(" = "));
      const overrides =
        listed.length > 0 &&
        row(
          `With ${listed.join(", ")}`,
          button("Use the YAML's own", () => choose(OWN)),
        );
      fill(settings, overrides, editor.element, fault);
    }
    noteChange();
    check();
  };
  const choices = [...suites.map((it) => it.name), [OWN, "your own YAML"]];
  const chooser = select("suite", choices, first, { onchange: () => choose(chooser.value) });

  const meta = metaField({}, "run's meta");
  meta.addEventListener("input", () => setText(problem, ""));
  const queue = action(problem, async () => {
    const json = { ...request(), meta: typedMeta(meta.querySelector("textarea").value) };
    await startIfConfirmed(
      () => api("/plans", { json }),
      "start",
      async () => {
        await startRun("/runs", json);
        await refreshQueue();
        scrollTo(0, 0);
      },
    );
  });
  const start = forOperators(button("Start", queue, { class: "primary", disabled: true }));
  onService(["connection", "runs", "bench"], signal, check);
  onService(["bench"], signal, () => setText(problem, ""));
  choose(first, Object.fromEntries(new URLSearchParams(query.get("with") ?? "")));
  return h(
    "div",
    { class: "columns" },
    card("Sequence", field("Suite", chooser), settings),
    card("Plan", meta, row(start), problem, summary),
  );
}
