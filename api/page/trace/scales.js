// From values to pixels and back, and where to put ticks.

export function linearScale([low, high], [fromPx, toPx]) {
  const pxPerUnit = (toPx - fromPx) / (high - low);
  return {
    px: (value) => fromPx + (value - low) * pxPerUnit,
    value: (px) => low + (px - fromPx) / pxPerUnit,
    ticks(apartPx) {
      const step = roundStep(apartPx / Math.abs(pxPerUnit));
      const first = Math.ceil(low / step - 1e-6);
      const length = Math.max(Math.floor(high / step + 1e-6) - first + 1, 0);
      return { step, values: Array.from({ length }, (_, at) => (first + at) * step) };
    },
  };
}

/** What lies below `low`, such as a reading under zero, is drawn on the floor. */
export function logScale([low, high], pixels) {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high) + 1e-9)];
  const exponents = linearScale([first, last], pixels);
  const decades = Array.from({ length: last - first + 1 }, (_, at) => 10 ** (first + at));
  const steps = decades.length > 4 ? [1] : [1, 2, 5];
  const values = decades.flatMap((it) => steps.map((step) => it * step));
  return {
    px: (value) => exponents.px(value > 0 ? Math.max(Math.log10(value), first) : first),
    ticks: () => ({ values: values.filter((it) => it <= 10 ** last) }),
  };
}

/** Time ticks fall on whole minutes or hours once the range is that long. */
export function timeTicks(range, pixels, apartPx) {
  const spanS = range[1] - range[0];
  const [size, unit] = spanS > 4 * 3600 ? [3600, "h"] : spanS > 600 ? [60, "min"] : [1, "s"];
  const { step, values } = linearScale(
    range.map((it) => it / size),
    pixels,
  ).ticks(apartPx);
  const decimals = Math.max(-Math.floor(Math.log10(step) + 1e-9), 0);
  return values.map((it) => [it * size, `${(it || 0).toFixed(decimals)} ${unit}`]);
}

function roundStep(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return decade * [1, 2, 5, 10].find((step) => decade * step >= least * (1 - 1e-9));
}
