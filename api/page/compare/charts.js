// The review's charts, a test at a time, and the whole report to download.

import { kept, remember } from "../common/address.js";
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
  table,
  warnings,
} from "../common/dom.js";
import { typedMeta } from "../common/meta.js";
import { onService } from "../common/service.js";
import { action, attempt, inTurn, problemLine } from "../common/tasks.js";

const FILES = {
  zip: "All files",
  html: "HTML",
  xlsx: "XLSX",
  md: "Markdown",
  yaml: "Saved report",
};
const TYPED = {
  by: ["Tell a drive's bars apart by", "firmware, or a key"],
  trend: ["Chart a trend over", "date, firmware or a key"],
  day: ["A laptop's day", "length=8h wakeups=2000"],
};

export class Charts {
  problem = problemLine();
  choices = row();
  body = h("div", { class: "stack" });
  runs = [];
  refresh = inTurn(() => this.fetchPreview());

  /** `dropDeleted` takes deleted runs out of the picks. The controls outlast any error. */
  constructor(query, signal, dropDeleted) {
    Object.assign(this, {
      signal,
      dropDeleted,
      test: query.get("test"),
      wish: query.get("highlight"),
    });
    const onchange = this.refresh;
    this.typed = Object.entries(TYPED).map(([name, [, placeholder]]) =>
      input(name, { value: query.get(name), placeholder, onchange }),
    );
    this.redact = kept("redact", input("redact", { type: "checkbox", onchange }));
    this.redact.checked ||= query.has("redact");
    const settings = row(
      this.typed.map((it) => field(TYPED[it.name][0], it)),
      field("Leave out serial numbers and host names", this.redact),
    );
    this.element = h("div", { class: "stack" }, settings, this.choices, this.problem, this.body);
    onService(["connection"], signal, this.refresh);
  }

  get spec() {
    const [by, trend, day] = this.typed.map((it) => it.value.trim() || undefined);
    const mix = day && typedMeta(day.replaceAll(/[\s,]+/g, "\n"));
    return { runs: this.runs, redact: this.redact.checked, by, trend, day: mix };
  }

  show(runs) {
    this.runs = runs;
    this.refresh();
  }

  async fetchPreview() {
    const typed = Object.fromEntries(this.typed.map((it) => [it.name, it.value.trim()]));
    const chosen = { test: this.runs.length ? this.test : null, highlight: this.wish };
    if (!this.signal.aborted)
      remember({ ...typed, ...chosen, redact: this.redact.checked ? 1 : null });
    this.body.ariaBusy = "true";
    if (!this.body.querySelector("img"))
      fill(this.body, h("p", { class: "empty loading" }, "Drawing…"));
    const isDrawn = await attempt(this.problem, async () => {
      if (!this.runs.length) {
        fill(this.choices);
        return fill(this.body, empty("Pick runs above. The first is the reviewed drive."));
      }
      const preview = await this.ask("/previews", { query: { test: this.test } });
      fill(this.choices, this.selectors(preview));
      const [headings, ...ranks] = preview.summary;
      const isOther = this.wish && !this.hasWish;
      const other = `${this.wish} is not among the picks, so ${preview.highlight} is the reviewed drive.`;
      fill(
        this.body,
        isOther && h("p", { class: "muted" }, other),
        this.downloads(preview),
        headings && table(headings, ranks),
        gallery(preview),
        warnings(preview.warnings),
      );
    });
    if (!isDrawn) fill(this.body);
    this.body.ariaBusy = null;
  }

  /** The wish for a reviewed drive is kept, even while none of its runs is picked. */
  async ask(path, options) {
    const post = (highlight) =>
      api(path, { ...options, json: { ...this.spec, highlight }, signal: this.signal });
    try {
      this.hasWish = true;
      return await post(this.wish ?? undefined);
    } catch (error) {
      if (error.field === "run_id") await this.dropDeleted();
      if (error.field !== "highlight") throw error;
      this.hasWish = false;
      return post();
    }
  }

  selectors(preview) {
    const set = (key) => ({
      onchange: ({ target }) => {
        this[key] = target.value;
        this.refresh();
      },
    });
    const tests = new Map(preview.charts.map((it) => [it.test, `${it.section}: ${it.test}`]));
    return [
      field("Test", select("test", [...tests], preview.test, set("test"))),
      field(
        "Reviewed drive",
        select("highlight", preview.drive_names, preview.highlight, set("wish")),
      ),
    ];
  }

  downloads(preview) {
    const save = (format, name) =>
      action(this.problem, async () =>
        downloadBlob(await this.ask("/reports", { query: { format }, as: "blob" }), name),
      );
    return row(
      h("span", { class: "muted" }, `Download all ${preview.charts.length} charts:`),
      Object.entries(FILES).map(([format, label]) =>
        button(label, save(format, `report.${format}`)),
      ),
      preview.has_claims && button("Claims on one page", save("claims", "claims.html")),
    );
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
