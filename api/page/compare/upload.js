// Sending a capture, an archive or a spreadsheet of figures.

import { runLink } from "../common/address.js";
import { api } from "../common/api.js";
import { ask } from "../common/dialog.js";
import { field, h, input } from "../common/dom.js";
import { metaField, typedPairs } from "../common/meta.js";

// Named as the service's refusals name them.
const OPTIONS = {
  volts: "like 3.3",
  period: "like 4us",
  hold: "like 5min",
  column: "like 1=ms, gpu=W",
  offset: "like 12.40",
  start: "with its zone",
};

export function askToUpload() {
  const files = input("file", { type: "file", multiple: true, required: true });
  const fio = input("fio", { type: "file" });
  const options = Object.entries(OPTIONS).map(([name, placeholder]) =>
    field(`--${name}`, input(name, { placeholder })),
  );
  ask({
    title: "Upload a capture",
    body: [
      field("A capture, all of its parts, or an archive", files),
      field("A fio result to join to it, placed by --offset or --start", fio),
      h("p", { class: "muted" }, "These are needed only where the file does not say."),
      h("div", { class: "fields" }, options),
      metaField(),
    ],
    verb: "Upload",
    act(values) {
      const query = Object.fromEntries(
        Object.keys(OPTIONS).map((name) => [name, values[name].trim()]),
      );
      query.column = query.column.split(",").map((it) => it.trim());
      return send("/imports", [files, fio], { ...query, meta: typedPairs(values.meta) });
    },
  });
}

export function askToEnter() {
  const file = input("file", { type: "file", required: true });
  ask({
    title: "Upload figures",
    body: field("CSV or XLSX with drive, test, value, unit and date", file),
    verb: "Upload",
    act: () => send("/entered", [file]),
  });
}

async function send(path, pickers, query) {
  const body = new FormData();
  for (const picker of pickers) {
    for (const file of picker.files) body.append(picker.name, file);
  }
  location.hash = runLink((await api(path, { body, query })).id);
}
