// Recording with no sequence, and marking moments in it.

import { runLink } from "../common/address.js";
import { api, startRun } from "../common/api.js";
import { button, card, field, fill, h, input, row, select, submit } from "../common/dom.js";
import { metaField, typedMeta } from "../common/meta.js";
import { onService, refreshQueue, service } from "../common/service.js";
import { action, problemLine } from "../common/tasks.js";

const KEEP = [
  ["full", "every sample"],
  ["1ms", "1 ms bins"],
  ["125ms", "125 ms bins"],
];

export function recordingCard(signal) {
  const [body, problem] = [h("div", { class: "stack" }), problemLine()];
  let shownId;
  const show = () => {
    const run = service.queue[0]?.kind === "recording" ? service.queue[0] : null;
    if (body.firstChild && run?.id === shownId) return;
    shownId = run?.id;
    fill(body, run ? whileRecording(run, problem) : startForm(problem));
  };
  onService(["runs"], signal, show);
  show();
  return card("Record", body, problem);
}

function startForm(problem) {
  const onsubmit = action(problem, async ({ name, keep, meta }) => {
    await startRun("/recordings", { name, keep, meta: typedMeta(meta) });
    await refreshQueue();
  });
  return h(
    "form",
    { class: "row", onsubmit },
    field("Name", input("name", { value: "recording", required: true })),
    field("Keep", select("keep", KEEP)),
    metaField(),
    submit("Record", { name: "go" }),
  );
}

function whileRecording(run, problem) {
  const name = input("name", { required: true, placeholder: "what starts now" });
  const marked = h("p", { class: "muted", role: "status" }, "A mark starts a segment.");
  const onsubmit = action(problem, async () => {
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
