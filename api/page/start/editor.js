// A sequence as text, with line numbers and the faulty line marked. The draft outlasts the page.

import { api } from "../common/api.js";
import { ask } from "../common/dialog.js";
import { fill, h } from "../common/dom.js";

const EXAMPLE = `name: my test
steps:
  - idle: {duration: 2s}
  - workload: {pattern: random, block_size: 4k, read: 100%, duration: 2s}
    matrix: {queue_depth: [1, 8]}
`;

export class Editor {
  numbers = h("div", { class: "numbers", "aria-hidden": "true" });
  area = h("textarea", { "aria-label": "Sequence in YAML", spellcheck: "false", wrap: "off" });
  element = h("div", { class: "editor" }, this.numbers, this.area);
  faultyLine = 0;

  constructor(onEdit) {
    this.area.value = localStorage.getItem("sequence") ?? EXAMPLE;
    this.area.addEventListener("input", () => {
      localStorage.setItem("sequence", this.text);
      localStorage.removeItem("sequence is a copy");
      this.number();
      onEdit();
    });
    this.number();
  }

  get text() {
    return this.area.value;
  }

  async copySuite(name, then) {
    const act = async () => {
      this.area.value = await api(`/suites/${name}/yaml`, { as: "text" });
      localStorage.setItem("sequence", this.text);
      localStorage.setItem("sequence is a copy", "yes");
      this.number();
      then();
      this.area.focus();
    };
    const isOwn = localStorage.getItem("sequence") && !localStorage.getItem("sequence is a copy");
    if (!isOwn) return act();
    const body = h("p", {}, `The YAML that you wrote gives way to a copy of ${name}.`);
    ask({ title: "Replace your YAML?", body, verb: "Replace it", isDangerous: true, act });
  }

  showFault(message) {
    this.faultyLine = Number(/^The YAML, line (\d+)/.exec(message)?.[1] ?? 0);
    this.area.ariaInvalid = message ? "true" : null;
    this.number();
  }

  number() {
    const lines = this.text.split("\n");
    const line = (_, at) => h("div", { class: at + 1 === this.faultyLine && "faulty" }, at + 1);
    this.area.rows = Math.max(lines.length + 1, 14);
    fill(this.numbers, lines.map(line));
  }
}
