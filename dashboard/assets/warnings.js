// Set-ups that cannot work, each with its fix.

import { $, h, show } from "./dom.js";
import { plural } from "./format.js";
import { chip, row, rows, ruleLink } from "./widgets.js";

const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;

function warning({ code, rule, problem, fix, instances }, fleet) {
  return [
    row(chip("warn", code), rule && ruleLink(rule, rule), h("small", null, fleet && `on ${plural(instances, "instance")}`)),
    h("p", null, sentence(problem), " ", h("b", null, sentence(fix))),
  ];
}

export function showWarnings({ warnings, fleet }) {
  $("#warnings").hidden = !warnings.length;
  show($("#warnings .body"), rows(warnings, (w) => [w.code, w.rule], (w) => warning(w, fleet), ""));
}
