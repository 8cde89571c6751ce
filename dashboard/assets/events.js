// Recent changes of state, and a sample of refusals.

import { $, h, show } from "./dom.js";
import { causes, clock, reasons } from "./format.js";
import { place } from "./place.js";
import { choices, row, rows } from "./widgets.js";

const card = $("#events");

const wordings = {
  rules: ({ source, version, error }) =>
    (error ? ["warn", `Rules from ${source} not applied: ${error}`] : ["plain", `Rules from ${source} applied${version ? `, version ${version}` : ""}`]),
  breaker: ({ resource, to }) => [{ closed: "good", open: "bad", "forced-open": "bad" }[to] ?? "warn", `Breaker ${to}: ${resource}`],
  overload: ({ resource, active, cause, shared_with: others }) => {
    const where = resource ? ` on ${resource}${others ? `, ${others}` : ""}` : "";
    return active ? ["bad", `Shedding began${where}: ${causes[cause] ?? cause}`] : ["good", `Shedding ended${where}`];
  },
  store: ({ active, error }) => (active ? ["bad", `Store is down: ${error}`] : ["good", "Store is back"]),
  action: ({ action, active, error }) =>
    (error ? ["warn", `Not applied: ${action}: ${error}`] : active ? ["warn", action] : ["good", `Ended: ${action}`]),
  instance: ({ active }) => (active ? ["good", "Joined the fleet"] : ["plain", "Left the fleet, or stopped its heartbeats"]),
  refusal: ({ resource, reason, key, shadow }) =>
    [shadow ? "shadowed" : reasons.includes(reason) ? reason : "other", `${resource}: ${shadow ? "shadow " : ""}${reason}${key ? `, key ${key}` : ""}`],
};

function wordsOf(event) {
  const [tone, text] = wordings[event.kind]?.(event) ?? ["plain", event.kind];
  return event.shadow && event.kind !== "refusal" ? ["shadowed", `${text} (shadow)`] : [tone, text];
}

const sameMoment = 2000;

// merge makes one line of what several instances said at about the same time. A change
// never joins a line above the instance's later ones, so each instance's stay in order.
function merge(events) {
  const lines = [];
  const lastLine = new Map();
  for (const event of events) {
    const [tone, text] = wordsOf(event);
    const time = Date.parse(event.time);
    const story = JSON.stringify([event.instance, event.kind, event.rule, event.resource]);
    const after = event.kind === "refusal" ? -1 : (lastLine.get(story) ?? -1);
    const fits = (line, i) => i > after && line.text === text && line.time - time < sameMoment && !line.instances.has(undefined);
    let at = event.instance ? lines.findIndex(fits) : -1;
    if (at < 0) at = lines.push({ tone, text, time, rule: event.rule, instances: new Set() }) - 1;
    lines[at].instances.add(event.instance);
    lastLine.set(story, at);
  }
  return lines;
}

export function showEvents(data) {
  const kind = place().events === "refusals" ? "refusals" : "changes";
  show($(".segments", card), choices("events", kind, { changes: "Changes", refusals: "Refusals" }));
  show($(".body", card), rows(merge(data[kind]), ({ time, text }) => [time, text], ({ tone, text, time, rule, instances }) => {
    const where = instances.size > 1 ? `${instances.size} instances` : [...instances][0];
    return row(h("time", null, clock(time)), h("span", { class: `state ${tone}` }),
      h("span", { class: "text", title: rule }, `${text} `, data.fleet && h("small", null, where)));
  }, kind === "changes" ? "No recent changes." : "No recent refusals."));
}
