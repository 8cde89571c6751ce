// Recent changes of state, and a sample of refusals.

import { $, h, show } from "./dom.js";
import { causes, clock, reasons } from "./format.js";
import { place } from "./place.js";
import { choices, row, rows } from "./widgets.js";

const card = $("#events");

const wordings = {
  rules: ({ source, version, error }) =>
    (error ? ["warn", `Rules from ${source} not applied: ${error}`] : ["plain", `Rules from ${source} applied${version ? `, version ${version}` : ""}`]),
  breaker: ({ resource, to }) => [to === "closed" ? "good" : to === "half-open" ? "warn" : "bad", `Breaker ${to}: ${resource}`],
  overload: ({ resource, active, cause }) => {
    const where = resource ? ` on ${resource}` : "";
    return active ? ["bad", `Shedding began${where}: ${causes[cause] ?? cause}`] : ["good", `Shedding ended${where}`];
  },
  store: ({ active, error }) => (active ? ["bad", `Store is down: ${error}`] : ["good", "Store is back"]),
  instance: ({ active }) => (active ? ["good", "Joined the fleet"] : ["plain", "Left the fleet, or stopped its heartbeats"]),
  refusal: ({ resource, reason, key, shadow }) =>
    [shadow ? "shadowed" : reasons.includes(reason) ? reason : "other", `${resource}: ${shadow ? "shadow " : ""}${reason}${key ? `, key ${key}` : ""}`],
};

// merge makes one line of what several instances said at about the same time.
function merge(events) {
  const lines = [];
  for (const event of events) {
    const [tone, text] = wordings[event.kind]?.(event) ?? ["plain", event.kind];
    const time = Date.parse(event.time);
    const same = lines.findLast((line) => event.instance && !line.instances.has(undefined) && line.text === text && line.time - time < 2000);
    if (same && (event.kind === "refusal" || !same.instances.has(event.instance))) same.instances.add(event.instance);
    else lines.push({ tone, text, time, rule: event.rule, instances: new Set([event.instance]) });
  }
  return lines;
}

export function showEvents(data) {
  const kind = place().events === "refusals" ? "refusals" : "changes";
  show($(".segments", card), choices("events", kind, { changes: "Changes", refusals: "Refusals" }));
  show($(".body", card), rows(merge(data[kind]), ({ tone, text, time, rule, instances }) => {
    const where = instances.size > 1 ? `${instances.size} instances` : [...instances][0];
    return row(h("time", null, clock(time)), h("span", { class: `state ${tone}` }),
      h("span", { class: "text", title: rule }, `${text} `, data.fleet && h("small", null, where)));
  }, kind === "changes" ? "No recent changes." : "No recent refusals."));
}
