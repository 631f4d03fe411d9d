// Recording with no sequence, and marking moments in it.

import { kept, runLink } from "../common/address.js";
import { ApiError, api, startRun } from "../common/api.js";
import { button, card, field, fill, h, input, row, select, submit } from "../common/dom.js";
import { metaField, typedMeta } from "../common/meta.js";
import { forOperators, onService, refreshQueue, service } from "../common/service.js";
import { action, problemLine } from "../common/tasks.js";
import { runControl } from "../start/queue.js";

const KEEP = [
  ["full", "every sample"],
  ["1ms", "1 ms bins"],
  ["125ms", "125 ms bins"],
];

export function recordingCard(signal) {
  const [body, problem] = [h("div", { class: "stack" }), problemLine()];
  let shown;
  const show = () => {
    const run = service.queue.find((it) => it.kind === "recording");
    const ahead = service.queue[0] !== run && service.queue[0];
    const state = JSON.stringify([run?.id, ahead?.id]);
    if (state === shown) return;
    shown = state;
    if (!run) fill(body, startForm(problem, ahead));
    else if (ahead) fill(body, whileWaiting(run, ahead, problem));
    else fill(body, whileRecording(run, problem));
    forOperators(body);
  };
  onService(["runs"], signal, show);
  show();
  return card("Record", body, problem);
}

function startForm(problem, ahead) {
  const onsubmit = action(problem, async ({ name, keep, meta }) => {
    await startRun("/recordings", { name, keep, meta: typedMeta(meta) });
    await refreshQueue();
  });
  return h(
    "form",
    { class: "row", onsubmit },
    field("Name", kept("recording", input("name", { value: "recording", required: true }))),
    field("Keep", kept("keep", select("keep", KEEP))),
    metaField({}, "recording's meta"),
    submit("Record", { name: "go" }),
    ahead &&
      h("p", { class: "muted" }, `A recording would wait in the queue, behind ${ahead.name}.`),
  );
}

function whileWaiting(run, ahead, problem) {
  const text = `${run.name} is queued behind ${ahead.name}. It then records until it is stopped.`;
  return [h("p", { role: "status" }, text), row(runControl(run, problem))];
}

function whileRecording(run, problem) {
  const name = input("name", { required: true, placeholder: "what starts now" });
  const marked = h("p", { class: "muted", role: "status" }, "A mark starts a segment.");
  const onsubmit = action(problem, async () => {
    if (!name.value.trim()) throw new ApiError("A mark needs a name. Type one under Mark's name.");
    const mark = await api(`/runs/${run.id}/marks`, { json: { name: name.value } });
    fill(marked, `Marked ${mark.name} at ${mark.time_s.toFixed(3)} s.`);
    name.value = "";
  });
  const stop = action(problem, async () => {
    await api(`/runs/${run.id}/stop`, { method: "POST" });
    location.hash = runLink(run.id);
    await refreshQueue();
  });
  return [
    h(
      "form",
      { class: "row", onsubmit },
      field("Mark's name", name),
      submit("Mark", { name: "go" }),
    ),
    marked,
    row(button("Stop and see figures", stop)),
  ];
}
