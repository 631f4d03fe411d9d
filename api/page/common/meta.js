// Metadata as people type it: one KEY=VALUE on each line.

import { kept } from "./address.js";
import { ApiError } from "./api.js";
import { field, h } from "./dom.js";

/** With a `key`, what is typed outlasts the view. */
export function metaField(meta = {}, key = "") {
  const attributes = { name: "meta", rows: 2, spellcheck: "false", placeholder: "build=1.10" };
  const area = h("textarea", attributes, pairsOf(meta).join("\n"));
  return field("Metadata, a KEY=VALUE on each line", key ? kept(key, area) : area);
}

export function metaBadges(meta) {
  return pairsOf(meta).map((pair) => h("span", { class: "badge" }, pair));
}

export function typedPairs(text) {
  return text.split("\n").filter((line) => line.trim());
}

export function typedMeta(text) {
  const pairs = typedPairs(text).map((line) => {
    const [key, ...rest] = line.split("=");
    const pair = [key.trim(), rest.join("=").trim()];
    if (pair.includes(""))
      throw new ApiError(`"${line}" is not KEY=VALUE. Write it like build=1.10.`);
    return pair;
  });
  const meta = Object.fromEntries(pairs);
  if (Object.keys(meta).length < pairs.length)
    throw new ApiError("A key is given twice. Give it once.");
  return meta;
}

/** Only what was edited, so that somebody else's keys are left alone. Null removes a key. */
export function changedMeta(text, meta) {
  const typed = typedMeta(text);
  const keys = Object.keys({ ...meta, ...typed }).filter((key) => typed[key] !== meta[key]);
  return Object.fromEntries(keys.map((key) => [key, typed[key] ?? null]));
}

/** In a search, a word like build=1.10 or firmware=A1 must match exactly. */
export function runFilters(text) {
  const words = text.split(/\s+/).filter(Boolean);
  const exact = words.filter((it) => /^[^=]+=./.test(it));
  const firmware = exact.find((it) => it.startsWith("firmware="));
  return {
    search: words.filter((it) => !exact.includes(it)).join(" "),
    zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    meta: exact.filter((it) => it !== firmware),
    firmware: firmware?.slice("firmware=".length),
  };
}

function pairsOf(meta) {
  return Object.entries(meta).map((pair) => pair.join("="));
}
