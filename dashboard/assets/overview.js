// The view that a team keeps on a wall.

import { showAlerts } from "./alerts.js";
import { showBottlenecks } from "./bottlenecks.js";
import { showCharts } from "./charts.js";
import { $, h, show } from "./dom.js";
import { showEvents } from "./events.js";
import { showInstances } from "./instances.js";
import { showPanels } from "./panels.js";
import { link, place, refresh } from "./place.js";
import { showResources } from "./resources.js";
import { showTiles } from "./tiles.js";
import { showWarnings } from "./warnings.js";
import { pageSize } from "./widgets.js";

// A young history would be a sliver of ten minutes.
const longAfter = 180_000;
let usualSpan = "10m";

export function overviewQuery() {
  const { resource, search, sort, offset, span } = place();
  return { resource, search, sort, offset, limit: pageSize, span: span ?? usualSpan };
}

export function showOverview(data) {
  const { resource, span } = place();
  const was = usualSpan;
  usualSpan = data.kept < longAfter ? "1m" : "10m";
  if (usualSpan !== was && !span) refresh();
  $("#overview").classList.toggle("blind", !!data.outage);
  show($("#scope"), resource
    ? [h("a", { href: link({ resource: "" }) }, "All resources"), h("i", null, "/"), h("span", null, resource)]
    : "All resources");
  for (const part of [showAlerts, showBottlenecks, showWarnings, showTiles, showCharts, showResources, showInstances, showPanels, showEvents]) part(data);
}
