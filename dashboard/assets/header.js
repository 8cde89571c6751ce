// The bar at the top: views, time span and theme.

import { token } from "./api.js";
import { $, h, show } from "./dom.js";
import { link } from "./place.js";
import { choices } from "./widgets.js";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("weir-theme") ?? "";

$("#theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  localStorage.setItem("weir-theme", root.dataset.theme);
});

export function showLink(live) {
  $("#link").className = `state ${live ? "good" : "bad"}`;
  show($("#link"), live ? "Live" : "Offline");
}

export function showHeader(view, overview) {
  const tab = (name, label) =>
    h("a", { href: link({ view: name !== "overview" && name, search: "", offset: "", key: "" }), "aria-current": view === name && "page" }, label);
  show($("#tabs"), overview && [tab("overview", "Overview"), tab("rules", "Rules"), tab("oncall", "On call")]);
  show($("#title"), overview?.title);
  show($("#spans"), choices("span", overview?.step > 1000 ? "10m" : "1m", { "1m": "1 min", "10m": "10 min" }));
  $("#spans").hidden = view !== "overview";
  $("#link").hidden = !overview;
  $("#sign-out").hidden = !overview || !token.get();
  document.title = overview ? `${overview.title} · Weir` : "Weir";
}
