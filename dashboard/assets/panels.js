// Why calls are refused: rules, keys and breakers.

import { $, h, show } from "./dom.js";
import { count, percent, plural } from "./format.js";
import { bar, chip, resourceLink, row, rows, ruleLink } from "./widgets.js";

const breakerTones = { closed: "good", open: "bad", "forced-open": "bad", "half-open": "warn", "forced-closed": "warn" };

function refusing({ rule, kind, resource, param, refused, shadowed }, most) {
  const shadow = shadowed > refused;
  return [
    row(chip(kind, kind), ruleLink(rule, resource || rule), h("small", null, param && `by ${param}`),
      shadow && chip("plain", "shadow"), h("b", { class: shadow && "faint" }, count(refused + shadowed))),
    bar([kind, refused / most], ["shadowed", shadowed / most]),
  ];
}

function key({ rule, value, param, resource, calls, refused, shadow }, most) {
  return [
    row(ruleLink(rule, value || "(missing)"), h("small", { title: `${param} on ${resource}` }, param),
      refused > 0 && chip(shadow ? "plain" : "hotspot", `${percent(refused / calls)} ${shadow ? "shadow" : "refused"}`), h("b", null, count(calls))),
    bar(["passed", (calls - refused) / most], [shadow ? "shadowed" : "hotspot", refused / most]),
  ];
}

function breaker({ resource, state, calls, failures, slow, opened, instances, of, shadow }) {
  const facts = [
    calls > 0 && `${percent(failures / calls)} of ${plural(calls, "call")} failed`,
    slow > 0 && `${percent(slow / calls)} slow`,
    opened ? `opened ${plural(opened, "time")}` : "never opened",
  ];
  return [
    row(resourceLink(resource), shadow && chip("plain", "shadow"),
      chip((!shadow && breakerTones[state]) || "plain", instances < of ? `${state} on ${instances} of ${of}` : state)),
    h("small", null, facts.filter(Boolean).join(" · ")),
  ];
}

export function showPanels(data) {
  const [top] = data.refusing;
  show($("#refusing .body"), rows(data.refusing, ({ rule }) => rule, (rule) => refusing(rule, top.refused + top.shadowed), "No rule is refusing calls."));
  show($("#keys .body"), rows(data.keys, ({ rule, value }) => [rule, value], (hot) => key(hot, data.keys[0].calls), "No hotspot rule has seen a key lately."));
  show($("#breakers .aside"), data.breakers.total > 0 && `${count(data.breakers.open)} of ${count(data.breakers.total)} open`);
  show($("#breakers .body"), rows(data.breakers.rows, ({ rule, resource }) => [rule, resource], breaker, "No breaker has seen a call."));
}
