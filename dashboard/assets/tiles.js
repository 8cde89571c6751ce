// The headline figures, each the mean of the last five seconds.

import { $, h, show } from "./dom.js";
import { count, latency, percent, plural, refused } from "./format.js";

const tile = (label, value, unit, note, tone = "") =>
  h("section", { class: `card tile ${tone}` },
    h("h2", null, label),
    h("strong", null, value, unit && h("small", null, unit)),
    h("small", { title: note }, note));

function cpuTile({ now, shedding }, live) {
  const cores = live[0]?.cores;
  if (!cores) return tile("CPU", "–", "", "no reading");
  const shed = shedding.some((cause) => !cause.resource);
  const whose = live.length > 1 ? `busiest of ${live.length}` : `of ${count(cores)} ${cores === 1 ? "core" : "cores"}`;
  return tile("CPU", percent(now.cpu), "", shed ? `${whose}, shedding` : whose, shed ? "bad" : "");
}

function storeTile({ fleet, outage, offline }, live) {
  if (offline) return tile("Store", "Unknown", "", "this page is offline", "plain");
  const stores = live.map((instance) => instance.store).filter(Boolean);
  if (!fleet && !stores.length) return tile("Store", "None", "", "limits are local", "plain");
  const down = stores.find((store) => !store.up);
  if (outage || down) return tile("Store", "Down", "", outage || down.error, "bad");
  return tile("Store", "Up", "", plural(fleet ? live.length : stores[0].instances, "instance"), "good");
}

export function showTiles(data) {
  const { now } = data;
  const live = data.instances.filter((instance) => instance.presence === "live");
  const calls = now.passed + refused(now);
  const shadow = now.shadowed ? `, ${count(now.shadowed)}/s in shadow` : "";
  const [p99, unit] = now.p99 ? latency(now.p99).split(" ") : ["–"];
  const traffic = [
    ["Passed", count(now.passed), "/s", `of ${count(calls)} calls a second`],
    ["Refused", count(refused(now)), "/s", `${percent(refused(now) / calls)} of calls${shadow}`, refused(now) > now.passed / 4 ? "warn" : ""],
    ["Errors", percent(now.failed / now.passed), "", `${count(now.failed)} a second`, now.failed > 0.05 * now.passed ? "bad" : ""],
    ["Latency, p99", p99, unit, now.p99 ? `median ${latency(now.p50)}` : "no calls ended"],
  ];
  show($("#tiles"),
    traffic.map((figures) => (data.outage || data.unknown ? tile(figures[0], "–", "", "unknown") : tile(...figures))),
    cpuTile(data, live), storeTile(data, live));
}
