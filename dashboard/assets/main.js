// Polls the view that the place names, and shows it.

import "./act.js";
import { call } from "./api.js";
import { $, show } from "./dom.js";
import { age, sentence } from "./format.js";
import { showHeader, showLink } from "./header.js";
import { showOnCall } from "./oncall.js";
import { overviewQuery, showOverview } from "./overview.js";
import { place } from "./place.js";
import { rulesQuery, showRules } from "./rules.js";
import { askToSignIn } from "./signin.js";
import { showTiles } from "./tiles.js";

const pollEvery = 1000;
let timer;
let latest = 0;
// The last overview that was shown, and when it came.
let shown;

// What each view reads beside the overview, and how it shows that.
const views = {
  overview: { read: () => null, show: (_, overview) => showOverview(overview) },
  rules: { read: () => call("GET", "rules", rulesQuery()), show: showRules },
  oncall: { read: () => call("GET", "actions"), show: showOnCall },
};

function reveal(view) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== view;
}

function showTrouble(error, overview) {
  $("#offline").hidden = !error;
  const staleness = shown ? `is ${age((Date.now() - shown.at) / 1000)} out of date, and ` : "";
  show($("#offline"), error && `${sentence(error.message)}. This page ${staleness}keeps trying.`);
  if (!overview && shown) showTiles({ ...shown.overview, offline: true });
  document.body.classList.toggle("stale", !!error);
  showLink(!error);
}

async function poll() {
  clearTimeout(timer);
  const mine = ++latest;
  const view = place().view ?? "overview";
  const [overview, own] = await Promise.allSettled([
    call("GET", "overview", view === "overview" ? overviewQuery() : { limit: "0", span: "1m" }),
    views[view].read(),
  ]);
  if (mine !== latest) return;
  const error = overview.reason ?? own.reason;
  if (error?.status === 401) {
    showTrouble(null);
    showHeader("sign-in");
    reveal("sign-in");
    return askToSignIn();
  }
  timer = setTimeout(() => document.hidden || poll(), pollEvery);
  showTrouble(error, overview.value);
  if (overview.value) showHeader(view, overview.value);
  if (error) return;
  shown = { overview: overview.value, at: Date.now() };
  reveal(view);
  views[view].show(own.value, overview.value);
}

for (const event of ["hashchange", "refresh", "visibilitychange"]) addEventListener(event, poll);
poll();
