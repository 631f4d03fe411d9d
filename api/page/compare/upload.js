// Sending a capture, an archive or a spreadsheet of figures.

import { runLink } from "../common/address.js";
import { upload } from "../common/api.js";
import { ask } from "../common/dialog.js";
import { field, fill, h, input, setText } from "../common/dom.js";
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
  const progress = h("div", { class: "row", role: "status" });
  const fio = input("fio", { type: "file" });
  const options = Object.entries(OPTIONS).map(([name, placeholder]) =>
    field(`--${name}`, input(name, { placeholder })),
  );
  ask({
    title: "Upload a capture",
    body: [
      field("A capture, all of its parts, or an archive", files),
      field("A fio result to join to it (--fio), placed by --offset or --start", fio),
      h("p", { class: "muted" }, "These are needed only where the file does not say."),
      h("div", { class: "fields" }, options),
      metaField(),
      progress,
    ],
    verb: "Upload",
    act(values, signal) {
      const query = Object.fromEntries(
        Object.keys(OPTIONS).map((name) => [name, values[name].trim()]),
      );
      query.column = query.column.split(",").map((it) => it.trim());
      return send("/imports", [files, fio], progress, signal, {
        ...query,
        meta: typedPairs(values.meta),
      });
    },
  });
}

export function askToEnter() {
  const file = input("file", { type: "file", required: true });
  const progress = h("div", { class: "row", role: "status" });
  ask({
    title: "Upload figures",
    body: [field("CSV or XLSX with drive, test, value, unit and date", file), progress],
    verb: "Upload",
    act: (_, signal) => send("/entered", [file], progress, signal),
  });
}

async function send(path, pickers, progress, signal, query) {
  const body = new FormData();
  for (const picker of pickers) {
    for (const file of picker.files) body.append(picker.name, file);
  }
  const [bar, text] = [h("progress", { "aria-label": "Upload" }), h("span", {}, "Sending…")];
  const onProgress = (share) => {
    if (share < 1) bar.value = share;
    else bar.removeAttribute("value");
    setText(
      text,
      share < 1 ? `${Math.floor(share * 100)}% sent` : "Sent. The service is reading it…",
    );
  };
  fill(progress, bar, text, h("span", { class: "muted" }, "Go back cancels it."));
  try {
    location.hash = runLink((await upload(path, { body, query, signal, onProgress })).id);
  } finally {
    fill(progress);
  }
}
