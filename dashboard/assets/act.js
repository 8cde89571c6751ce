// Acting on a key, a rule or a breaker, from wherever it is shown.

import { call } from "./api.js";
import { blameAll, control, readAll } from "./control.js";
import { confirm, noteField, open } from "./dialog.js";
import { $, h, onAction } from "./dom.js";
import { plural } from "./format.js";

const lasting = { "15m": "15 minutes", "1h": "1 hour", "8h": "8 hours", "1d": "1 day", "7d": "7 days", "": "Until it is undone" };

function summary({ record, done, problems }) {
  const [first] = problems;
  if (!first) return `${record.text}: done on ${plural(done, "instance")}`;
  return `${record.text}. But on ${first.instance}: ${first.problem}${problems.length > 1 ? `, and ${plural(problems.length - 1, "more problem")}` : ""}`;
}

async function send(...request) {
  const outcome = await call(...request);
  dispatchEvent(new Event("acted"));
  return summary(outcome);
}

// ask takes the action that the form's fields complete.
function ask(title, explanation, verb, order, fields = []) {
  const lasts = order.kind !== "reset" && control({ name: "for", label: "For", type: "choice", options: lasting }, "1h");
  const controls = [...fields, lasts].filter(Boolean);
  const note = noteField();
  open($("#confirm"), {
    title, verb, tone: "danger",
    body: [h("p", null, explanation), controls.length > 0 && h("fieldset", null, controls.map((one) => one.element)), note.element],
    save: () => send("POST", "action", { note: note.read() }, { ...order, ...readAll(controls) }),
    explain: (error) => blameAll(controls, error),
  });
}

const bold = (text) => h("b", null, text);

// A button names its key by an ID. A key that was typed is sent as it was typed, as
// an instance may not have seen it lately.
const typedKeys = new Map();

export const rememberKey = (id, params) => typedKeys.set(id, params);

const subject = ({ rule, id }) => (typedKeys.has(id) ? { rule, params: typedKeys.get(id) } : { rule, key: id });

onAction(document.body, {
  block: (data) => ask(`Block ${data.shown}?`, ["Its calls are refused wherever ", bold(data.rule), " applies."], "Block", { kind: "block", ...subject(data) }),
  limit: (data) => ask(`Give ${data.shown} another limit`, ["It takes the place of its limit under ", bold(data.rule), ", over the same period."],
    "Set the limit", { kind: "limit", ...subject(data) }, [control({ name: "limit", label: "Limit", type: "number" })]),
  reset: (data) => ask(`Reset ${data.shown}?`, ["What it has used under ", bold(data.rule), " is forgotten. This cannot be undone."], "Reset", { kind: "reset", ...subject(data) }),
  shadow: ({ rule }) => ask("Put this rule in shadow?", [bold(rule), " goes on counting, and refuses no call."], "Put in shadow", { kind: "shadow", rule }),
  open: ({ resource }) => ask("Force this breaker open?", ["Every call to ", bold(resource), " is refused."], "Force open", { kind: "open", resource }),
  closed: ({ resource }) => ask("Force this breaker closed?", ["Calls to ", bold(resource), " pass, however many fail."], "Force closed", { kind: "closed", resource }),
  auto: ({ resource }) => confirm("Release this breaker?", h("p", null, "The breaker on ", bold(resource), " follows its rule again."),
    "Release", (note) => send("POST", "action", { note }, { kind: "auto", resource })),
  undo: ({ id, text }) => confirm("Undo this action?", h("p", null, text), "Undo", (note) => send("DELETE", "action", { id, note })),
});
