// A canvas in CSS pixels and the theme's colours.

export class Pen {
  constructor(canvas, widthPx, heightPx) {
    canvas.style.height = `${heightPx}px`;
    canvas.width = Math.round(widthPx * devicePixelRatio);
    canvas.height = Math.round(heightPx * devicePixelRatio);
    this.style = getComputedStyle(canvas);
    this.context = canvas.getContext("2d");
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = `11px ${this.style.fontFamily}`;
    this.context.textBaseline = "middle";
  }

  colour(name) {
    return this.style.getPropertyValue(`--${name}`);
  }

  /** Text wider than `roomPx` is cut short, or left out if little of it would remain. */
  text(text, x, y, colour, align = "left", roomPx = Infinity) {
    const widthPx = this.context.measureText(text).width;
    const fitting = Math.floor((text.length * roomPx) / widthPx) - 2;
    if (widthPx > roomPx && fitting < 3) return;
    Object.assign(this.context, { fillStyle: this.colour(colour), textAlign: align });
    this.context.fillText(widthPx > roomPx ? `${text.slice(0, fitting)}…` : text, x, y);
  }

  box(x, y, width, height, colour) {
    this.context.fillStyle = this.colour(colour);
    this.context.fillRect(x, y, width, height);
  }

  /** Fills a stretch of time, at least a pixel wide. Returns its edges, if it is in sight. */
  span(lane, fromS, toS, top = lane.top) {
    const [from, to] = [lane.x.px(fromS), lane.x.px(toS)];
    if (to < lane.left || from > lane.right) return null;
    const [left, right] = [Math.max(from, lane.left), Math.min(to, lane.right)].map(Math.round);
    this.context.fillRect(left, top, Math.max(right - left, 1), lane.bottom - top);
    return [left, right];
  }

  within(lane, paint) {
    this.context.save();
    this.context.beginPath();
    this.context.rect(lane.left, lane.top, lane.right - lane.left, lane.bottom - lane.top + 1);
    this.context.clip();
    paint(this.context);
    this.context.restore();
  }

  yAxis(lane, scale, apartPx, spell) {
    for (const value of scale.ticks(apartPx).values) {
      const y = Math.round(scale.px(value));
      this.box(lane.left, y, lane.right - lane.left, 1, "grid");
      this.text(spell(value), lane.left - 6, y, "muted", "right");
    }
  }
}
