// Earlier revisions of the rules: who made each, what it changed, and rolling back to one.

import { call, saveRules } from "./api.js";
import { attempt, confirm, open } from "./dialog.js";
import { differencesOf } from "./differences.js";
import { $, h, onAction, show } from "./dom.js";
import { date, plural } from "./format.js";
import { button, chip, row, rows } from "./widgets.js";

const card = $("#history");

onAction(card, {
  changes: attempt(async ({ number }) => {
    const change = await call("GET", "revision", { number });
    open($("#confirm"), { title: `What version ${number} changed`, body: change.count ? differencesOf(change) : h("p", null, "No rule.") });
  }),
  rollback: attempt(async ({ number }) => {
    const preview = await call("GET", "rollback", { number });
    const summary = preview.count ? `This changes ${plural(preview.count, "rule")}.` : "Its rules are the same as the current ones.";
    confirm(`Roll back to version ${number}?`, [h("p", null, summary), differencesOf(preview)], "Roll back",
      async (note) => (await saveRules("POST", "rollback", { note }, { base: preview.base, number: Number(number) })).text);
  }),
});

export function showHistory({ history, editable }) {
  show($(".body", card), rows(history, (revision) => revision.version.id, ({ version: { number }, saved, author, note }, i) => [
    row(h("b", null, `v${number}`), h("time", null, date(saved)), h("small", null, author && `by ${author}`), i === 0 && chip("good", "current")),
    h("p", null, note),
    h("div", { class: "buttons" }, button("changes", "Changes", { number }), editable && i > 0 && button("rollback", "Roll back", { number })),
  ], "No edits yet."));
}
