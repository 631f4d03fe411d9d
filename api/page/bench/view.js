// The bench: what is on it, and what it draws now.

import { runLink } from "../common/address.js";
import { card, empty, facts, fill, h, warnings } from "../common/dom.js";
import { bytes } from "../common/format.js";
import { onService, service } from "../common/service.js";
import { problemLine } from "../common/tasks.js";
import { queueCard } from "../start/queue.js";
import { liveCard } from "./live.js";
import { meterActions } from "./meter.js";
import { outputsCard } from "./outputs.js";
import { recordingCard } from "./recording.js";

export function benchView({ signal }) {
  const title = h("h1");
  const equipment = h("div");
  const [notice, meter] = [problemLine(), h("div")];
  let newest;
  const showNotice = () => {
    const trip = service.bench?.trip;
    const failure = ["failed", "interrupted"].includes(newest?.state) && [
      h("a", { href: runLink(newest.id) }, newest.name),
      ` ${newest.state === "failed" ? "failed" : "was interrupted"}. ${newest.error}`,
    ];
    fill(notice, trip ? `A limit tripped. ${trip}` : !service.queue.length && failure);
  };
  const onNewest = (run) => {
    newest = run;
    showNotice();
  };
  const show = () => {
    showNotice();
    fill(meter, service.bench?.meter && meterActions());
    fill(title, service.bench?.name ?? "Bench");
    fill(equipment, service.bench ? equipmentFacts(service.bench) : empty("Loading…"));
  };
  onService(["bench"], signal, show);
  show();
  const cards = [outputsCard(signal), recordingCard(signal), card("Equipment", equipment, meter)];
  return [
    title,
    notice,
    liveCard(signal),
    h("div", { class: "columns" }, cards),
    queueCard(signal, onNewest),
  ];
}

function equipmentFacts({ meter, targets, error }) {
  const listed = (...parts) => parts.filter(Boolean).join(", ");
  const drives = Object.entries(targets).map(([name, drive]) => [
    name,
    listed(
      drive.model ?? drive.kind,
      bytes(drive.capacity_bytes),
      drive.serial && `serial ${drive.serial}`,
      drive.firmware && `firmware ${drive.firmware}`,
      drive.link && drive.link.speed + (drive.link.width ? ` x${drive.link.width}` : ""),
    ),
  ]);
  return [
    warnings(error ? [error] : []),
    facts([
      ["meter", meter && listed(meter.model, meter.serial)],
      ["address", meter?.url],
      ...drives,
    ]),
    !error && !drives.length && empty("The bench file names no drive, so it can only record."),
  ];
}
