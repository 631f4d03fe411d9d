// The mouse, the finger and the keys, turned into calls on a viewer.

const DRAG_FROM_PX = 4;
const CLICK_REACH_PX = 6;

export const KEYS_HELP =
  "Drag for a range's figures. Click a peak to go to it. The wheel or + and − zoom, Shift-drag " +
  "or ← and → pan, 0 shows all, P goes to the peak in view, S selects the view, Esc clears.";

export function addGestures(plot, viewer) {
  const { canvas } = plot;
  const timeAt = (event) => plot.timeScale.value(event.offsetX);
  let press = null;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button > 1) return;
    canvas.setPointerCapture(event.pointerId);
    press = { x: event.offsetX, timeS: timeAt(event), pans: event.shiftKey || event.button === 1 };
  });
  canvas.addEventListener("pointermove", (event) => {
    viewer.point(timeAt(event));
    if (!press) return;
    press.isDrag ||= Math.abs(event.offsetX - press.x) >= DRAG_FROM_PX;
    if (press.pans) viewer.pan(press.timeS - timeAt(event));
    else if (press.isDrag) plot.draw({ selection: viewer.inside([press.timeS, timeAt(event)]) });
  });
  canvas.addEventListener("pointerup", (event) => {
    if (press && !press.pans) {
      const around = [-CLICK_REACH_PX, CLICK_REACH_PX].map((px) => event.offsetX + px);
      if (press.isDrag) viewer.select(plot.state.selection);
      else viewer.goToPeakIn(around.map(plot.timeScale.value));
    }
    press = null;
  });
  canvas.addEventListener("pointercancel", () => {
    press = null;
  });
  canvas.addEventListener("pointerleave", () => viewer.point(null));
  const onWheel = (event) => {
    event.preventDefault();
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      viewer.pan(plot.timeScale.value(event.deltaX) - plot.timeScale.value(0));
    } else {
      const px = event.deltaY * (event.deltaMode ? 30 : 1);
      viewer.zoom(2 ** Math.max(Math.min(px / 150, 2), -2), timeAt(event));
    }
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  canvas.addEventListener("keydown", (event) => {
    const { range } = plot.state;
    const act = {
      "+": () => viewer.zoom(0.5),
      "=": () => viewer.zoom(0.5),
      "-": () => viewer.zoom(2),
      arrowleft: () => viewer.pan((range[0] - range[1]) / 4),
      arrowright: () => viewer.pan((range[1] - range[0]) / 4),
      0: () => viewer.jump(null),
      p: () => viewer.goToPeakIn(range),
      s: () => viewer.select(range),
      escape: () => viewer.select(null),
    }[event.key.toLowerCase()];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  });
}
