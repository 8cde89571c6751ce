// Says what needs attention, gravest first.

import { $, h, show } from "./dom.js";
import { causes, percent, plural, sentence } from "./format.js";
import { link } from "./place.js";

const most = 4;

const some = (names) => (names.length > 2 ? `${names[0]} and others` : names.join(", "));

function* alerts({ outage, breakers, shedding, instances, fleet, resources, warnings, troubled, unknown, actions }) {
  if (outage) return yield ["bad", `Store is down: ${outage}`];
  if (unknown) yield ["warn", sentence(unknown)];
  const live = instances.filter((instance) => instance.presence === "live");
  const cutOff = live.filter((instance) => instance.store && !instance.store.up);
  if (cutOff.length) yield ["bad", fleet ? `Store is down for ${plural(cutOff.length, "instance")}` : "Store is down"];
  for (const [tone, state, throttling] of [["bad", "open", false], ["warn", "throttling", true]]) {
    const names = breakers.rows.filter((one) => one.refuses && (one.state === "throttling") === throttling).map((one) => one.resource);
    if (names.length) yield [tone, `${names.length > 1 ? "Breakers" : "Breaker"} ${state}: ${some([...new Set(names)])}`];
  }
  const overload = shedding.find((shed) => !shed.resource);
  if (overload) yield ["bad", `Shedding: ${causes[overload.cause] ?? overload.cause}`];
  const queues = shedding.filter((shed) => shed.resource);
  if (queues.length) yield ["warn", `Shedding: ${some(queues.map((shed) => shed.resource))}`];
  if (actions.in_force) {
    const failing = actions.failing ? `, not all on ${plural(actions.failing, "instance")}` : "";
    yield ["warn", `${plural(actions.in_force, "action")} in force${failing}`, link({ view: "oncall", search: "" })];
  }
  const failed = live.flatMap((instance) => instance.sources).find((source) => source.error);
  if (failed) yield ["warn", `Rules from ${failed.name} not applied: ${failed.error}`];
  const late = instances.filter((instance) => instance.presence === "late");
  if (late.length) yield ["warn", `No report from ${some(late.map((instance) => instance.id))}`];
  for (const [share, verb] of [["failed", "fail"], ["refused", "refused"]]) {
    const [worst, ...others] = troubled[share];
    if (worst) yield ["warn", `${worst.resource ? `${worst.resource}: ` : ""}${percent(worst.share)} of calls ${verb}${others.length ? `, and ${others.length} more` : ""}`];
  }
  if (warnings.length) yield ["warn", `${plural(warnings.length, "warning")} about the set-up`];
  if (resources.omitted) yield ["plain", `${plural(resources.omitted, "quiet resource")} not counted`];
  if (!instances.length) yield ["plain", "Waiting for instances"];
}

export function showAlerts(data) {
  const all = [...alerts(data)].slice(0, most);
  if (!all.length) all.push(["good", "No incidents"]);
  show($("#alerts"), all.map(([tone, text, href]) => h(href ? "a" : "p", { class: `alert ${tone}`, title: text, href }, h("span", null, text))));
}
