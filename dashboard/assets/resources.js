// The table of resources. The server sorts and pages it, so its size costs the page nothing.

import { $, h, show, svg } from "./dom.js";
import { count, latency, percent, refused } from "./format.js";
import { bindSearch, link, place } from "./place.js";
import { empty, pager, resourceLink, table } from "./widgets.js";

const card = $("#resources");
bindSearch($("input", card));

// spark stacks the refused calls on the passed ones.
function spark(trend, reason) {
  const top = Math.max(...trend.map(([passed, refused]) => passed + refused), 0);
  const trace = (value) => trend.map((pair, i) => `${61 - trend.length + i},${(20 - (20 * value(...pair)) / top).toFixed(1)}`);
  const [floor, passed, all] = [() => 0, (n) => n, (n, refused) => n + refused].map(trace);
  const band = (tone, high, low) => svg("polygon", { class: tone, points: [...high, ...low.toReversed()].join(" ") });
  return svg("svg", { class: "spark", viewBox: "0 0 60 20", preserveAspectRatio: "none", "aria-hidden": "true" },
    top > 0 && [band("passed", passed, floor), reason && band(reason, all, passed)]);
}

const figure = (value, text, { tone, wide, title } = {}) =>
  h("td", { class: `number ${wide ? "wide" : ""} ${!value ? "faint" : tone ? `tinted ${tone}` : ""}`, title }, value ? text : "–");

function line({ name, now, trend, reason, in_flight: active, ...totals }, selected) {
  const failing = now.failed / now.passed;
  return h("tr", { class: name === selected && "selected", "data-key": name },
    h("td", null, resourceLink(name)),
    h("td", { class: "wide" }, spark(trend, reason)),
    figure(now.passed, count(now.passed), { title: `${totals.passed.toLocaleString("en")} in all` }),
    figure(refused(now), count(refused(now)), { tone: "warn", title: `${totals.refused.toLocaleString("en")} in all` }),
    figure(now.failed, percent(failing), { tone: failing > 0.05 && "bad" }),
    figure(now.p99, latency(now.p99), { wide: true }),
    figure(active, count(active), { wide: true }));
}

export function showResources({ resources }) {
  const { rows, total } = resources;
  const { sort = "calls", resource } = place();
  const heading = (key, label, classes) =>
    h("th", { class: classes, "aria-sort": key === sort && (key === "name" ? "ascending" : "descending") },
      h("a", { href: link({ sort: key, offset: "" }) }, label));
  show($(".pager", card), pager(resources));
  show($(".body", card), rows.length
    ? table([
      heading("name", "Name"), heading("calls", "Last minute", "trend wide"), heading("passed", "Passed/s", "number"),
      heading("refused", "Refused/s", "number"), heading("failed", "Errors", "number"), heading("p99", "p99", "number wide"),
      heading("active", "In flight", "number wide"),
    ], rows.map((row) => line(row, resource)))
    : empty(total ? "No resource matches." : "No calls yet. A resource appears with its first call."));
}
