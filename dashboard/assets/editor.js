// The form that adds or edits one rule.

import { saveRules } from "./api.js";
import { blameAll, control, readAll } from "./control.js";
import { noteField, open } from "./dialog.js";
import { $, h } from "./dom.js";
import { kinds } from "./fields.js";
import { move, place } from "./place.js";

// openEditor adds a rule unless it is given the name of one.
export function openEditor({ kind, fields, tag }, name, { readOnly = false } = {}) {
  const holder = h("div", { class: "groups" });
  const note = noteField();
  const draft = new Map();
  const valueOf = (path) => path.split(".").reduce((value, part) => value?.[part], fields);
  let controls;

  function build() {
    const [main, more] = [kinds[kind].main, kinds[kind].more].map((group) => group.map((field) => control(field, valueOf(field.name), draft)));
    const set = (group) => h("fieldset", { disabled: readOnly }, group.map((one) => one.element));
    const used = more.some((one) => valueOf(one.name) !== undefined || draft.get(one.name));
    controls = [...main, ...more];
    holder.replaceChildren(set(main), h("details", { open: used }, h("summary", null, "More settings"), set(more)));
  }

  async function save() {
    const saved = await saveRules(name ? "PUT" : "POST", "rule", { name, note: note.read() }, { kind, tag, fields: readAll(controls) });
    // A name that is derived changes with the rule, and the filter would lose it.
    if (place().search && saved.name !== name) move({ search: saved.name, offset: "" });
    return saved.text;
  }

  function explain(error) {
    const text = blameAll(controls, error);
    return error.status === 409 ? `${text}. Nothing was saved: cancel, and open it again to see their change` : text;
  }

  const picker = h("select", { name: "kind" }, Object.entries(kinds).map(([value, { label }]) => h("option", { value, selected: value === kind }, label)));
  picker.addEventListener("change", () => {
    kind = picker.value;
    build();
  });
  build();
  open($("#editor"), {
    title: name ? `${readOnly ? "Rule" : "Edit"} ${name}` : "Add a rule",
    body: [!name && h("label", { class: "field" }, h("span", null, "Kind"), picker), holder, !readOnly && note.element],
    verb: "Save", tone: "primary", save: !readOnly && save, explain,
  });
}
