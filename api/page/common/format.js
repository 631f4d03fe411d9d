// Numbers as people read them, with decimal points whatever the browser's locale.

const FOUR_DIGITS = new Intl.NumberFormat("en-US", {
  minimumSignificantDigits: 4,
  maximumSignificantDigits: 4,
});

export function count(value) {
  return Math.round(value).toLocaleString("en-US");
}

export function number(value) {
  if (value === undefined || value === null) return "-";
  return Math.abs(value) >= 1000 || value === 0 ? count(value) : FOUR_DIGITS.format(value);
}

/** Formats a value in its unit, or in thousandths of the unit if it is below 1. */
export function quantity(value, unit) {
  if (value === undefined || value === null) return "-";
  const isSmall = value !== 0 && Math.abs(value) < 1;
  return isSmall ? `${number(value * 1e3)} m${unit}` : `${number(value)} ${unit}`;
}

export function duration(seconds) {
  const units = [
    [3600 * 1.5, 3600, "h"],
    [90, 60, "min"],
    [1, 1, "s"],
    [1e-3, 1e-3, "ms"],
  ];
  const [, size, unit] = units.find(([from]) => seconds >= from) ?? [0, 1e-6, "µs"];
  return seconds ? `${Number((seconds / size).toPrecision(3))} ${unit}` : "0 s";
}

/** Formats a time in a run, with no rounding noise and no exponent. */
export function runTime(seconds) {
  return seconds.toFixed(9).replace(/\.?0+$/, "");
}

export function bytes(size) {
  const power = Math.min(Math.max(Math.floor(Math.log10(size || 1) / 3), 0), 4);
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function dateTime(text) {
  return new Date(text).toLocaleString("sv-SE").slice(0, 16); // this locale gives YYYY-MM-DD
}

export function timeLeft({ progress, state }) {
  if (!progress) return state === "running" ? "starting" : state;
  return progress.text;
}
