// One field of a rule as a form control.

import { h } from "./dom.js";

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

// What is no number goes to the server as text, and its fault says what is wanted.
const toNumber = (text) => (text.trim() && Number.isFinite(Number(text)) ? Number(text) : text.trim());

function toLimits(text) {
  const pairs = lines(text).map((line) => {
    const [, value, limit] = line.match(/^(.*?)\s*=\s*([^=]+)$/) ?? [];
    if (limit === undefined) throw new Error(`has the line "${line}", want value = limit`);
    return [value, toNumber(limit)];
  });
  const limits = Object.fromEntries(pairs);
  if (Object.keys(limits).length < pairs.length) throw new Error("has a value twice, want each once");
  return limits;
}

const types = {
  text: { tag: "input", write: String, read: (text) => text.trim() },
  number: { tag: "input", write: String, read: toNumber },
  choice: { tag: "select", write: String, read: String },
  list: { tag: "textarea", hint: "One on each line.", write: (values) => values.join("\n"), read: lines },
  limits: { tag: "textarea", hint: "One value = limit on each line.", write: (limits) => Object.entries(limits).map((pair) => pair.join(" = ")).join("\n"), read: toLimits },
};

function input(field, value) {
  const { name, type, example, options = {} } = field;
  if (type === "flag") {
    const box = h("input", { type: "checkbox", name, checked: !!value });
    return [box, () => box.checked || undefined];
  }
  const { tag, write, read } = types[type];
  const element = h(tag, { name, placeholder: example !== undefined && write(example), autocomplete: "off", spellcheck: "false", rows: tag === "textarea" && 3 },
    Object.entries(options).map(([option, label]) => h("option", { value: option }, label)));
  element.value = value === undefined || (type === "choice" && !(value in options)) ? "" : write(value);
  const first = element.value;
  // An untouched value is kept as it came, with any spaces or line breaks in it.
  return [element, () => (element.value === first ? value : element.value.trim() ? read(element.value) : undefined)];
}

function hint(field, value) {
  const masked = JSON.stringify(value)?.includes("•••") && "A value that starts with ••• is a masked secret: leave it to keep it.";
  return [field.hint, types[field.type]?.hint, masked].filter(Boolean).join(" ");
}

// control returns the field's element, a reader that throws on what it cannot
// read, and a way to show the field's faults.
export function control(field, value) {
  const [element, read] = input(field, value);
  const fault = h("small", { class: "fault", id: `fault-${field.name}` });
  element.setAttribute("aria-describedby", fault.id);
  return {
    name: field.name,
    read,
    element: h("label", { class: field.type === "flag" ? "field flag" : "field" }, h("span", null, field.label), element, fault, h("small", null, hint(field, value))),
    blame(problems) {
      fault.textContent = problems.map((problem) => `${field.label} ${problem}.`).join("\n");
      element.ariaInvalid = problems.length ? "true" : null;
      if (problems.length) element.closest("details")?.setAttribute("open", "");
    },
  };
}
