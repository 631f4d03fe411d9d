// The review's charts, a test at a time, and the whole report to download.

import { remember } from "../common/address.js";
import { api } from "../common/api.js";
import {
  button,
  downloadBlob,
  empty,
  field,
  fill,
  h,
  input,
  row,
  select,
  warnings,
} from "../common/dom.js";
import { onService } from "../common/service.js";
import { action, attempt, inTurn, problemLine } from "../common/tasks.js";

const FILES = {
  zip: "All files",
  html: "HTML",
  xlsx: "XLSX",
  md: "Markdown",
  yaml: "Saved report",
};

export class Charts {
  problem = problemLine();
  body = h("div", { class: "stack" });
  element = h("div", { class: "stack" }, this.problem, this.body);
  runs = [];
  refresh = inTurn(() => this.fetchPreview());

  constructor(query, signal) {
    Object.assign(this, { signal, test: query.get("test"), first: query.get("highlight") });
    this.parting = input("by", {
      value: query.get("by"),
      placeholder: "firmware, or a key",
      onchange: () => this.show(this.runs),
    });
    this.element.prepend(row(field("Tell a drive's bars apart by", this.parting)));
    onService(["connection"], signal, this.refresh);
  }

  get spec() {
    const highlight = this.highlight ?? undefined;
    return { runs: this.runs, highlight, redact: this.isRedacted, by: this.by };
  }

  get by() {
    return this.parting.value.trim() || undefined;
  }

  show(runs) {
    this.highlight = this.first; // a drive's name, which a new pick may not have
    Object.assign(this, { runs, first: null });
    this.refresh();
  }

  async fetchPreview() {
    const { signal } = this;
    this.body.ariaBusy = "true";
    if (!this.body.querySelector("img"))
      fill(this.body, h("p", { class: "empty loading" }, "Drawing…"));
    const isDrawn = await attempt(this.problem, async () => {
      if (!this.runs.length)
        return fill(this.body, empty("Pick runs above. The first is the reviewed drive."));
      const preview = await api("/previews", {
        json: this.spec,
        query: { test: this.test },
        signal,
      });
      fill(this.body, this.tools(preview), warnings(preview.warnings), gallery(preview));
    });
    if (!isDrawn) fill(this.body);
    if (!signal.aborted)
      remember({
        test: this.runs.length ? this.test : null,
        highlight: this.highlight,
        by: this.by,
      });
    this.body.ariaBusy = null;
  }

  tools(preview) {
    const set =
      (key, property) =>
      ({ target }) => {
        this[key] = target[property];
        this.refresh();
      };
    const tests = new Map(preview.charts.map((it) => [it.test, `${it.section}: ${it.test}`]));
    const save = (format) =>
      action(this.problem, async () => {
        const blob = await api("/reports", { json: this.spec, query: { format }, as: "blob" });
        downloadBlob(blob, `report.${format}`);
      });
    const redact = {
      type: "checkbox",
      checked: this.isRedacted,
      onchange: set("isRedacted", "checked"),
    };
    return [
      row(
        field("Test", select("test", [...tests], preview.test, { onchange: set("test", "value") })),
        field(
          "Reviewed drive",
          select("highlight", preview.drive_names, preview.highlight, {
            onchange: set("highlight", "value"),
          }),
        ),
        field("Leave out serial numbers and host names", input("redact", redact)),
      ),
      row(
        h("span", { class: "muted" }, `Download all ${preview.charts.length} charts:`),
        Object.entries(FILES).map(([format, label]) => button(label, save(format))),
      ),
    ];
  }
}

/** Shows each SVG as an image, in which it can run no script. */
function gallery({ charts, svg, csv }) {
  const figures = charts
    .filter((it) => svg[it.id])
    .map(({ id, title, subtitle, notes }) => {
      const save = (suffix, text) =>
        button(suffix.toUpperCase(), () => downloadBlob(new Blob([text]), `${id}.${suffix}`), {
          class: "link",
          name: `${id} ${suffix}`,
        });
      const src = `data:image/svg+xml,${encodeURIComponent(svg[id])}`;
      const image = h("img", { src, alt: [title, subtitle, ...notes].join(". ") });
      return h(
        "figure",
        {},
        image,
        h("figcaption", { class: "row" }, save("svg", svg[id]), save("csv", `\ufeff${csv[id]}`)),
      );
    });
  return h("div", { class: "gallery" }, figures);
}
