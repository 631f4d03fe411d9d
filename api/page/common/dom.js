// Building elements. Text only ever becomes text nodes, so no name can become markup.

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === "" || isShown(value))
      element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replaces the children. If one had the focus, the new child of the same `name` gets it. */
export function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.name;
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  if (focused) element.querySelector(`[name="${CSS.escape(focused)}"]`)?.focus();
  return element;
}

/** Leaves the same text alone, so that it can be selected and is not read out again. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", name: label, onclick, ...attributes }, label);
}

export function submit(label, attributes = {}) {
  return h("button", { name: label, class: "primary", ...attributes }, label);
}

export function input(name, attributes = {}) {
  return h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes });
}

/** A choice is a value, or a value and its label. */
export function select(name, choices, chosen, attributes = {}) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  const options = pairs.map(([value, label]) =>
    h("option", { value, selected: value === chosen }, label),
  );
  return h("select", { name, ...attributes }, options);
}

export function field(label, control) {
  control.setAttribute("aria-label", label);
  return control.type === "checkbox"
    ? h("label", { class: "check" }, control, label)
    : h("label", { class: "field" }, h("span", {}, label), control);
}

export function row(...children) {
  return h("div", { class: "row" }, children);
}

export function card(title, ...children) {
  return h("section", { class: "card", "aria-label": title }, h("h2", {}, title), children);
}

/** Text for screen readers alone. */
export function unseen(text) {
  return h("span", { class: "unseen" }, text);
}

export function empty(...children) {
  return h("p", { class: "empty" }, children);
}

export function badge(word) {
  return word && h("span", { class: "badge", "data-word": word }, word);
}

export function warnings(lines) {
  const items = lines.map((line) => h("li", {}, line));
  return items.length > 0 && h("ul", { class: "warnings" }, items);
}

export function facts(pairs) {
  const known = pairs.filter(([, value]) => isShown(value));
  return h(
    "dl",
    {},
    known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** The first `textColumns` are text, and the rest numbers. A row is its cells, or a <tr>. */
export function table(columns, rows, textColumns = 1) {
  const line = (tag, cells) =>
    h(
      "tr",
      {},
      cells.map((cell, at) => h(tag, { class: at >= textColumns && "number" }, cell)),
    );
  const body = rows.map((cells) => (Array.isArray(cells) ? line("td", cells) : cells));
  const grid = h("table", {}, h("thead", {}, line("th", columns)), h("tbody", {}, body));
  return h("div", { class: "scroll", tabindex: 0 }, grid); // so that the keys can scroll it
}

export function download(href, name = "") {
  h("a", { href, download: name }).click();
}

export function downloadBlob(blob, name) {
  const url = URL.createObjectURL(blob);
  download(url, name);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

function isShown(value) {
  return value !== undefined && value !== null && value !== false && value !== "";
}
