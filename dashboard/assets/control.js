// One field of a rule as a form control.

import { h } from "./dom.js";

const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

// Each reader throws what is wrong, in words that follow the field's label.
export function toNumber(text) {
  const typed = text.trim();
  if (typed && Number.isFinite(Number(typed))) return Number(typed);
  throw new Error(`is "${typed}", want a plain number with no comma or unit, such as 1000 or 0.5`);
}

// eachLine reads the lines that are not blank, and says which one is wrong.
function eachLine(text, read) {
  return text.split("\n").flatMap((line, i) => {
    try {
      return line.trim() ? [read(line.trim())] : [];
    } catch (error) {
      throw new Error(`line ${i + 1} ${error.message}`);
    }
  });
}

function toLimits(text) {
  const seen = new Set();
  return Object.fromEntries(eachLine(text, (line) => {
    const [, value, limit] = line.match(/^(.*?)\s*=\s*(\d+)$/) ?? [];
    if (limit === undefined) throw new Error(`is "${line}", want value = limit, such as vip = 1000`);
    if (seen.has(value)) throw new Error(`repeats "${value}", want each value once`);
    seen.add(value);
    return [value, Number(limit)];
  }));
}

function toLists(text) {
  const pairs = eachLine(text, (line) => {
    const [, param, value] = line.match(/^([^=]+?)\s*=\s*(.*)$/) ?? [];
    if (param === undefined) throw new Error(`is "${line}", want param = value, such as plan = free`);
    return { param, value: value === '""' ? "" : value };
  });
  return Object.fromEntries([...Map.groupBy(pairs, ({ param }) => param)].map(([param, group]) => [param, group.map(({ value }) => value)]));
}

function toHeaders(text) {
  const seen = new Set();
  return Object.fromEntries(eachLine(text, (line) => {
    const [, name, value] = line.match(/^([^:\s]+):\s*(.*)$/) ?? [];
    if (name === undefined) throw new Error(`is "${line}", want Name: value, such as Cache-Control: no-store`);
    if (seen.has(name)) throw new Error(`repeats "${name}", want each header once`);
    seen.add(name);
    return [name, value];
  }));
}

const writeHeaders = (headers) => Object.entries(headers).map(([name, value]) => `${name}: ${value}`).join("\n");

const commas = (text) => text.split(",").map((part) => part.trim()).filter(Boolean);

const writePairs = (map) => Object.entries(map).flatMap(([key, values]) => [values].flat().map((value) => `${key} = ${value === "" ? '""' : value}`)).join("\n");

const types = {
  text: { tag: "input", write: String, read: (text) => text.trim() },
  number: { tag: "input", write: String, read: toNumber },
  choice: { tag: "select", write: String, read: String },
  names: { tag: "input", hint: "Commas join several.", write: (names) => [names].flat().join(", "), read: (text) => (commas(text).length > 1 ? commas(text) : commas(text)[0]) },
  numbers: { tag: "input", write: (numbers) => numbers.join(", "), read: (text) => commas(text).map(toNumber) },
  list: { tag: "textarea", hint: "One on each line.", write: (values) => values.join("\n"), read: lines },
  limits: { tag: "textarea", hint: "One value = limit on each line.", write: writePairs, read: toLimits },
  document: { tag: "textarea", write: String, read: String },
  headers: { tag: "textarea", hint: "One Name: value on each line.", write: writeHeaders, read: toHeaders },
  lists: { tag: "textarea", hint: 'One param = value on each line; "" means missing.', write: writePairs, read: toLists },
};

function flag({ name }, value) {
  const element = h("input", { type: "checkbox", name, checked: !!value });
  return { element, state: "checked", read: () => element.checked || undefined };
}

function input({ name, type, example, options = {} }, value) {
  const { tag, write, read } = types[type];
  const element = h(tag, { name, placeholder: example !== undefined && write(example), autocomplete: "off", spellcheck: "false", rows: tag === "textarea" && 2 },
    Object.entries(options).map(([option, label]) => h("option", { value: option }, label)));
  element.value = value === undefined || (type === "choice" && !(value in options)) ? "" : write(value);
  const first = element.value;
  // An untouched value is kept as it came, with any spaces or line breaks in it.
  return { element, state: "value", read: () => (element.value === first ? value : element.value.trim() ? read(element.value) : undefined) };
}

function hint(field, value) {
  const masked = JSON.stringify(value)?.includes("•••") && "A value that starts with ••• is a masked secret: leave it to keep it.";
  return [field.hint, types[field.type]?.hint, masked].filter(Boolean).join(" ");
}

// control returns the field's element, a reader that throws on what it cannot
// read, and a way to show the field's faults. It keeps what is typed in the draft,
// and starts from what the draft has.
export function control(field, value, draft = new Map()) {
  const { element, state, read } = (field.type === "flag" ? flag : input)(field, value);
  if (draft.has(field.name) && (field.type !== "choice" || draft.get(field.name) in field.options)) element[state] = draft.get(field.name);
  for (const name of ["input", "change"]) element.addEventListener(name, () => draft.set(field.name, element[state]));
  const fault = h("small", { class: "fault", id: `fault-${field.name}` });
  element.setAttribute("aria-describedby", fault.id);
  return {
    name: field.name,
    read,
    element: h("label", { class: field.type === "flag" ? "field flag" : "field", title: field.description },
      h("span", null, field.label), element, fault, h("small", null, hint(field, value))),
    blame(problems) {
      fault.textContent = problems.map((problem) => `${field.label} ${problem}.`).join("\n");
      element.ariaInvalid = problems.length ? "true" : null;
      if (problems.length) element.closest("details")?.setAttribute("open", "");
    },
  };
}

// readAll returns the controls' values by name, or throws their faults.
export function readAll(controls) {
  const values = {};
  const faults = [];
  for (const one of controls) {
    try {
      const [name, inner] = one.name.split(".");
      const value = one.read();
      if (value !== undefined) values[name] = inner ? { ...values[name], [inner]: value } : value;
    } catch (error) {
      faults.push({ field: one.name, problem: error.message });
    }
  }
  if (faults.length) throw Object.assign(new Error(), { faults });
  return values;
}

// blameAll shows each fault at its control, and returns what has no place there.
export function blameAll(controls, { message, faults = [] }) {
  for (const one of controls) one.blame(faults.filter((fault) => fault.field === one.name).map((fault) => fault.problem));
  document.querySelector("dialog[open] [aria-invalid]")?.focus();
  if (!faults.length) return message;
  return faults.filter((fault) => !controls.some((one) => one.name === fault.field)).map((fault) => `${fault.field} ${fault.problem}`.trim()).join("\n");
}
