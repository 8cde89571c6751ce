// The list of rules, and what can be done to each.

import { call, saveRules } from "./api.js";
import { attempt, confirm, done } from "./dialog.js";
import { $, h, onAction, show } from "./dom.js";
import { openEditor } from "./editor.js";
import { count, sentence, plural } from "./format.js";
import { showHistory } from "./history.js";
import { bindSearch, link, place } from "./place.js";
import { button, chip, empty, pager, pageSize, table } from "./widgets.js";

const card = $("#rule-list");
bindSearch($("input", card));

$("#add-rule").addEventListener("click", () => openEditor({ kind: "flow", fields: { resource: place().resource } }));

onAction(card, {
  edit: attempt(async ({ name }) => openEditor(await call("GET", "rule", { name }), name)),
  view: attempt(async ({ name }) => openEditor(await call("GET", "rule", { name }), name, { readOnly: true })),
  toggle: attempt(async ({ name, tag, disabled }) => {
    const { kind, fields } = await call("GET", "rule", { name });
    done((await saveRules("PUT", "rule", { name }, { kind, tag, fields: { ...fields, disabled: disabled === undefined } })).text);
  }),
  delete: ({ name, tag }) => confirm(
    "Delete this rule?", h("p", null, h("b", null, name), " stops at once. You can bring it back from the history."),
    "Delete", async (note) => (await saveRules("DELETE", "rule", { name, tag, note })).text),
});

export function rulesQuery() {
  const { search, offset } = place();
  return { search, offset, limit: pageSize };
}

// attempts is what only timeout and retry rules count.
const attempts = (rule) =>
  ["refunded", "timed_out", "retried", "hedged", "over_budget"].filter((name) => rule[name]).map((name) => `${count(rule[name])} ${name.replace("_", " ")}`);

function line(rule, mayAct, editable) {
  const act = (action, label) => button(action, label, { name: rule.name, tag: rule.tag, disabled: rule.disabled });
  const figure = (n) => h("td", { class: `number wide ${n ? "" : "faint"}` }, n ? count(n) : "–");
  return h("tr", { class: rule.disabled && "off", "data-key": JSON.stringify([rule.source, rule.name]) },
    h("td", null, chip(rule.kind, rule.kind)),
    h("td", { class: "words" },
      h("b", null, rule.resource), rule.except && h("span", { class: "faint" }, ` except ${rule.except.join(", ")}`),
      rule.conditions && h("span", { class: "faint" }, ` ${rule.conditions}`),
      rule.shadow && chip("plain", "shadow"), rule.disabled && chip("plain", "disabled"),
      rule.shadowed_by_action && h("a", { href: link({ view: "oncall", search: "" }) }, chip("warn", "put in shadow")),
      h("p", null, rule.effect), h("small", null, [rule.name, `from ${rule.source}`, rule.bans && plural(rule.bans, "ban"), ...attempts(rule)].filter(Boolean).join(" · "))),
    figure(rule.passed), figure(rule.refused), figure(rule.shadowed),
    h("td", { class: "actions" },
      mayAct && !rule.shadow && !rule.shadowed_by_action && !rule.disabled && button("shadow", "Shadow", { rule: rule.name }),
      editable
        ? [act("edit", "Edit"), act("toggle", rule.disabled ? "Enable" : "Disable"), act("delete", "Delete")]
        : rule.tag && act("view", "View")));
}

function footnote({ editable }, fleet) {
  if (!editable) return "This dashboard is read-only.";
  return fleet
    ? "Edits reach each instance that follows the fleet's rules. A rule from an instance's own code or file is changed there."
    : "Edits last until the process ends or sets its rules again. A rule from a file or a store is changed there.";
}

export function showRules(data, { fleet }) {
  $("#add-rule").hidden = !data.editable;
  $("#rules-warning").hidden = !data.warning;
  show($("#rules-warning"), data.warning && `${sentence(data.warning)}.`);
  show($(".pager", card), pager(data));
  show($("footer", card), footnote(data, fleet));
  show($(".body", card), data.rules.length
    ? table([
      h("th", { class: "kind" }, "Kind"), h("th", null, "Rule"),
      ["Passed", "Refused", "Shadow"].map((label) => h("th", { class: "number wide" }, label)),
      h("th", { class: data.editable ? "actions" : "number", "aria-label": "Actions" }),
    ], data.rules.map((rule) => line(rule, data.editable, data.editable && rule.source === data.source)))
    : empty(data.total ? "No rule matches." : "No rules yet, so every call passes."));
  showHistory(data);
}
