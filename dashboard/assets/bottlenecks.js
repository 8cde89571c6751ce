// What is full, which resources share it, and who is being shed.

import { $, h, show } from "./dom.js";
import { abridge, causes, percent, plural, sentence } from "./format.js";
import { chip, resourceLink, row, rows } from "./widgets.js";

const named = 6;

const list = (parts) => parts.flatMap((part, i) => (i ? [", ", part] : [part]));

function share({ name, tenant, refusals }) {
  return h("span", null, tenant ? h("b", null, name ? abridge(name) : "new values") : resourceLink(name), ` ${percent(refusals)}`);
}

function bottleneck({ cause, resources = [], resource_count: total, limit, in_flight: inFlight = 0, shed = [], instance, shadow }, fleet) {
  const facts = [limit && `${inFlight} in flight, limit ${limit}`, fleet && instance];
  return [
    row(chip(shadow ? "plain" : "overload", shadow ? "shadow" : cause), h("b", null, sentence(causes[cause] ?? cause)), h("small", null, facts.filter(Boolean).join(" · "))),
    total > 0 && h("p", null, total > 1 ? "Shared by " : "In ", list(resources.slice(0, named).map(resourceLink)), total > named && ` and ${plural(total - named, "other")}`),
    shed.length > 0 && h("p", null, "Refusals: ", list(shed.map(share))),
  ];
}

export function showBottlenecks({ bottlenecks, fleet }) {
  $("#bottlenecks").hidden = !bottlenecks.length;
  show($("#bottlenecks .body"), rows(bottlenecks, (b) => [b.instance, b.rule, b.cause, b.id], (b) => bottleneck(b, fleet), ""));
}
