// What a change does to each rule, field by field.

import { h } from "./dom.js";
import { plural } from "./format.js";

const side = (tag, tone, text) => text && h(tag, { class: `notice ${tone}` }, text);

export const fieldChanges = (changes) =>
  changes.map(({ field, from, to }) => h("div", { class: "change" }, h("code", null, field), side("del", "bad", from), side("ins", "good", to)));

function difference({ name, from, to, fields, more }) {
  const whole = !from || !to;
  return h("div", { class: "difference" },
    h("p", null, h("b", null, name), h("small", null, ` is ${whole ? (to ? "added" : "removed") : "changed"}`)),
    whole && [side("del", "bad", from), side("ins", "good", to)],
    fieldChanges(fields), more > 0 && h("small", null, `And ${plural(more, "more change")}.`));
}

export const differencesOf = ({ differences, count }) => [
  differences.map(difference),
  count > differences.length && h("p", null, `And ${plural(count - differences.length, "more rule")}.`),
];
