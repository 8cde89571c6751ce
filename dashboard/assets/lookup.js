// Looks up one key: what it has used under each rule, and its recent refusals.

import { rememberKey } from "./act.js";
import { call } from "./api.js";
import { $, h, show } from "./dom.js";
import { age, clock, plural, sentence } from "./format.js";
import { move, place } from "./place.js";
import { bar, button, chip, empty, problemList, row, rows, ruleLink } from "./widgets.js";

const card = $("#lookup");
const form = $("form", card);
const results = $(".body", card);
const whole = (n) => n.toLocaleString("en");

// What was last looked up. A typed value can be a secret, so it stays out of the URL.
let subject;
let found;
let inForce = [];
let latest = 0;

function usage({ resource, instance, limit, per, used, remaining, reset_seconds: reset, banned_seconds: banned }) {
  const facts = [banned ? `banned for ${age(Math.ceil(banned))}` : `${whole(remaining)} left`, reset > 0 && `all back in ${age(Math.ceil(reset))}`, instance ? `on ${instance}` : "in the whole fleet"];
  return h("div", { class: "usage" },
    row(h("span", { class: "name" }, resource || "All its resources"), h("b", null, `${whole(used)} of ${whole(limit)} ${per ? `per ${per}` : "at a time"}`)),
    bar([remaining ? "passed" : "hotspot", Math.min(1, limit ? used / limit : 1)]), h("small", null, facts.filter(Boolean).join(" · ")));
}

const refusal = ({ time, resource, calls, shadow, instance }) =>
  row(h("time", null, clock(time)), h("span", { class: "text" }, `${plural(calls, "call")} to ${resource} `, h("small", null, instance, shadow && ", in shadow")));

function finding({ rule, key, limits, usage: used, refused, refusals }) {
  const data = { rule, id: key.id, shown: key.shown || "the missing key" };
  const actions = inForce.filter((action) => action.rule === rule && action.key?.id === key.id);
  const blocked = actions.find((action) => action.kind === "block");
  return [
    row(ruleLink(rule, rule), actions.map((action) => chip("warn", action === blocked ? "blocked" : `limit ${whole(action.limit)}`))),
    h("small", { class: "name" }, `${key.param} = ${key.shown || "(missing)"}`),
    h("div", { class: "buttons" }, limits && [button("reset", "Reset", data), button("limit", "Set a limit", data)],
      blocked ? button("undo", "Unblock", { id: blocked.id, text: blocked.text }) : button("block", "Block", data)),
    used.map(usage),
    h("div", { class: "refusals" }, h("h3", null, refused ? `Refused ${plural(refused, "time")} lately` : "No recent refusals"), refusals.map(refusal)),
  ];
}

function showFound() {
  if (found) show(results, problemList(found.problems), rows(found.findings, ({ rule, key }) => [rule, key.id], finding, "No rule has such a key."));
}

async function lookUp() {
  const mine = ++latest;
  const asked = subject;
  try {
    const reply = await call("POST", "lookup", {}, asked);
    if (mine !== latest) return;
    found = reply;
    if (asked.params) for (const { key } of reply.findings) rememberKey(key.id, Object.fromEntries(Object.entries(asked.params).filter(([name]) => key.param === name || key.param.split(",").includes(name))));
    showFound();
  } catch (error) {
    if (mine !== latest) return;
    found = null;
    show(results, h("p", { class: "notice bad", role: "alert" }, sentence(error.message)));
  }
}

function start(next) {
  [subject, found] = [next, null];
  show(results, empty("Asking the instances…"));
  lookUp();
}

const chosenParams = () => JSON.parse(form.elements.params.value || "[]");

const showInputs = () => show($(".values", form), chosenParams().map((param) =>
  h("input", { name: "value", "data-key": param, placeholder: `Value of ${param}`, "aria-label": `Value of ${param}`, autocomplete: "off", spellcheck: "false" })));

form.elements.params.addEventListener("change", showInputs);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  move({ key: "" });
  start({ params: Object.fromEntries([...form.querySelectorAll("[name=value]")].map((input) => [input.dataset.key, input.value.trim()])) });
});
addEventListener("acted", () => found && lookUp());

export function showLookup({ keys, actions }, editable) {
  inForce = actions;
  form.hidden = !editable || !keys.length;
  if (!editable) return show(results, empty("A look-up needs an admin's access."));
  show(form.elements.params, keys.map((params) => h("option", { value: JSON.stringify(params), "data-key": JSON.stringify(params) }, params.join(" + "))));
  showInputs();
  const { key } = place();
  if (key && key !== subject?.key) start({ key });
  if (!subject) show(results, empty(keys.length ? "Type a customer's key or address, or click one of the hottest keys in the overview." : "No rule has a key to look up."));
  showFound();
}
