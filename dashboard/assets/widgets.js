// Small parts that several panels use.

import { h, svg } from "./dom.js";
import { abridge } from "./format.js";
import { link } from "./place.js";

export const pageSize = 50;

export const chip = (tone, text) => h("span", { class: `chip ${tone}` }, text);

export const empty = (text) => h("p", { class: "empty" }, text);

// rows lists items, each under the identity that keyOf gives it.
export const rows = (items, keyOf, row, otherwise) =>
  items.length ? h("ul", { class: "rows" }, items.map((item, i) => h("li", { "data-key": JSON.stringify(keyOf(item)) }, row(item, i)))) : empty(otherwise);

// button runs an action of onAction, with some data.
export const button = (action, label, data = {}) =>
  h("button", { type: "button", "data-action": action, "data-key": action, ...Object.fromEntries(Object.entries(data).map(([name, value]) => [`data-${name}`, value])) }, label);

export const row = (...parts) => h("div", { class: "row" }, parts);

export const table = (headings, lines) => h("table", null, h("thead", null, h("tr", null, headings)), h("tbody", null, lines));

// nameLink wraps where others cut, as names often differ only at their ends.
export const nameLink = (text, changes, title = text) => h("a", { class: "name", href: link(changes), title }, abridge(text));

export const resourceLink = (name) => nameLink(name, { resource: name });

export const ruleLink = (rule, text) => nameLink(text, { view: "rules", search: rule, offset: "" }, rule);

// bar lays [tone, share] parts end to end.
export function bar(...parts) {
  let x = 0;
  return svg("svg", { class: "bar", "aria-hidden": "true" }, parts.map(([tone, share]) => {
    const width = 100 * Math.max(0, share || 0);
    x += width;
    return svg("rect", { class: tone, x: `${x - width}%`, width: `${width}%`, height: "100%" });
  }));
}

export const choices = (name, current, labels) =>
  Object.entries(labels).map(([value, label]) => h("a", { href: link({ [name]: value }), "aria-current": value === current && "true" }, label));

export function pager({ matched, total, offset }) {
  const number = (n) => n.toLocaleString("en");
  if (matched <= pageSize && !offset) return matched < total ? `${number(matched)} of ${number(total)}` : total > 0 && `${number(total)} in all`;
  const step = (to, possible, text, label) => (possible ? h("a", { href: link({ offset: to }), "aria-label": label, "data-key": label }, text) : h("i", null, text));
  return [
    h("span", null, `${number(Math.min(offset + 1, matched))}–${number(Math.min(offset + pageSize, matched))} of ${number(matched)}`),
    step(Math.max(0, offset - pageSize), offset > 0, "‹", "Previous page"),
    step(offset + pageSize, offset + pageSize < matched, "›", "Next page"),
  ];
}

// problemList says what instances could not do. Those with one problem share a line.
export const problemList = (problems) =>
  [...Map.groupBy(problems, ({ problem }) => problem)].map(([problem, group]) =>
    h("p", { class: "notice warn" }, `${group[0].instance}${group.length > 1 ? ` and ${group.length - 1} more` : ""}: ${problem}`));
