// One chart, with its values under the pointer or the arrow keys.

import { h, show, svg } from "./dom.js";
import { clock } from "./format.js";
import { axes, layout, paths } from "./plot.js";

const swatch = ({ key, label }) => h("span", { class: `swatch ${key}` }, label);

// chart fills a card, and returns the function that draws data in it.
export function chart(card, config) {
  const canvas = svg("svg", { "aria-hidden": "true" });
  const tooltip = h("div", { class: "tooltip", hidden: true });
  const frame = h("div", { class: "plot", tabindex: 0, role: "group", "aria-label": `${config.title} chart. The arrow keys read its values.` }, canvas, tooltip);
  card.append(
    h("header", { class: "chart-head" },
      h("h2", null, config.title, config.unit && h("small", null, config.unit)),
      h("div", { class: "legend" }, config.series.filter((series) => !series.unlisted).map(swatch))),
    frame);

  let data;
  let plot;
  // The pointer holds a place on the screen, and the keys hold a time.
  let pointer = null;
  let held = null;

  const cursorX = () => (held === null ? pointer : plot.x(held));

  function nearest() {
    const distance = (i) => Math.abs(plot.x(plot.points[i].time) - cursorX());
    return plot.points.reduce((best, _, next) => (distance(next) < distance(best) ? next : best), 0);
  }

  function cursor() {
    const { points, layers, box, step, rem, x, y } = plot;
    const i = nearest();
    tooltip.hidden = cursorX() === null || !points.length || Math.abs(x(points[i].time) - cursorX()) > rem + x(step) - x(0);
    if (tooltip.hidden) return null;
    const point = points[i];
    const at = x(point.time);
    const value = ({ key, gaps }) => (gaps && !point[key] ? "–" : config.format(point[key]));
    show(tooltip, h("small", null, clock(point.time)), layers.map((layer) => h("p", null, swatch(layer), h("b", null, value(layer)))));
    const left = at > frame.clientWidth / 2 ? at - rem - tooltip.offsetWidth : at + rem;
    tooltip.style.left = `${Math.max(0, left)}px`;
    return [
      svg("line", { class: "cursor", x1: at, x2: at, y1: box.top, y2: box.bottom }),
      layers.filter((layer) => point[layer.key]).map((layer) => svg("circle", { class: layer.key, cx: at, cy: y(layer.high[i]), r: 0.27 * rem })),
    ];
  }

  function draw(next = data) {
    data = next;
    if (!data || !frame.clientWidth) return;
    plot = layout(config, data, frame.clientWidth, frame.clientHeight);
    show(canvas, svg("g", null, axes(plot, config.format)), svg("g", null, paths(plot)), cursor());
  }

  function point(x) {
    [pointer, held] = [x, null];
    draw();
  }

  for (const name of ["pointermove", "pointerdown"]) {
    frame.addEventListener(name, (event) => point(event.clientX - frame.getBoundingClientRect().left));
  }
  frame.addEventListener("pointerleave", (event) => event.pointerType === "touch" || point(null));
  frame.addEventListener("blur", () => point(null));
  frame.addEventListener("keydown", (event) => {
    const steps = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!steps || !plot?.points.length) return;
    const last = plot.points.length - 1;
    held = plot.points[cursorX() === null ? last : Math.min(last, Math.max(0, nearest() + steps))].time;
    draw();
  });
  new ResizeObserver(() => draw()).observe(frame);
  return draw;
}
