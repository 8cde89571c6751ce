// The view for an incident: a look-up, the actions in force, and who did what.

import { fieldChanges } from "./differences.js";
import { $, h, show } from "./dom.js";
import { age, date, plural } from "./format.js";
import { showLookup } from "./lookup.js";
import { button, problemList, row, rows } from "./widgets.js";

const signature = (time, { author, note }) => [date(time), author && `by ${author}`, note].filter(Boolean).join(" · ");

function inForce(action, editable) {
  const { id, text, taken, until, problems } = action;
  const ends = until ? `Ends in ${age(Math.max(0, Date.parse(until) - Date.now()) / 1000)}` : "Until it is undone";
  return [
    row(h("b", { class: "name" }, text), h("span", null, editable && button("undo", "Undo", { id, text }))),
    h("p", { class: "faint" }, `${ends} · ${signature(taken, action)}`),
    problemList(problems),
  ];
}

const record = (one) => [h("p", null, one.text), h("p", { class: "faint" }, signature(one.time, one)), fieldChanges(one.changes ?? [])];

export function showOnCall(data, { editable }) {
  showLookup(data, editable);
  show($("#in-force .aside"), `${plural(data.instances, "instance")} listening`);
  show($("#in-force .body"), !data.actions.length && problemList(data.unreached),
    rows(data.actions, ({ id }) => id, (action) => inForce(action, editable), "None. Act from a key, a rule or a breaker, wherever it is shown."));
  show($("#action-history .body"), rows(data.history, ({ id }) => id, record, "No actions yet."));
}
