// Why calls are refused: rules, keys and breakers.

import { $, h, show } from "./dom.js";
import { count, percent, plural } from "./format.js";
import { bar, button, chip, nameLink, resourceLink, row, rows, ruleLink } from "./widgets.js";

const breakerTones = { closed: "good", open: "bad", "forced-open": "bad", "half-open": "warn", throttling: "warn", "forced-closed": "warn" };

function refusing({ rule, kind, resource, param, refused, shadowed }, most) {
  const shadow = shadowed > refused;
  return [
    row(chip(kind, kind), ruleLink(rule, resource || rule), h("small", null, param && `by ${param}`),
      shadow && chip("plain", "shadow"), h("b", { class: shadow && "faint" }, count(refused + shadowed))),
    bar([kind, refused / most], ["shadowed", shadowed / most]),
  ];
}

function key({ id, rule, value, param, resource, calls, refused, shadow }, most, editable) {
  const shown = value || "(missing)";
  const mayAct = editable && id;
  return [
    row(mayAct ? nameLink(shown, { view: "oncall", key: id, search: "" }, "Look it up") : ruleLink(rule, shown), h("b", null, count(calls))),
    row(h("small", { title: `${param} on ${resource}` }, param),
      refused > 0 && chip(shadow ? "plain" : "hotspot", `${percent(refused / calls)} ${shadow ? "shadow" : "refused"}`),
      mayAct && button("block", "Block", { rule, id, shown })),
    bar(["passed", (calls - refused) / most], [shadow ? "shadowed" : "hotspot", refused / most]),
  ];
}

function breaker({ resource, state, calls, failures, slow, opened, dropping, instances, of, shadow }, editable) {
  const forced = state.startsWith("forced");
  const facts = [
    calls > 0 && `${percent(failures / calls)} of ${plural(calls, "call")} failed`,
    slow > 0 && `${percent(slow / calls)} slow`,
    dropping > 0 && `dropping ${percent(dropping)}`,
    opened ? `opened ${plural(opened, "time")}` : "never opened",
  ];
  return [
    row(resourceLink(resource), shadow && chip("plain", "shadow"),
      chip((!shadow && breakerTones[state]) || "plain", instances < of ? `${state} on ${instances} of ${of}` : state)),
    h("small", null, facts.filter(Boolean).join(" · ")),
    editable && h("div", { class: "buttons" },
      forced ? button("auto", "Release", { resource }) : [button("open", "Force open", { resource }), button("closed", "Force closed", { resource })]),
  ];
}

export function showPanels(data) {
  const [top] = data.refusing;
  show($("#refusing .body"), rows(data.refusing, ({ rule }) => rule, (rule) => refusing(rule, top.refused + top.shadowed), "No rule is refusing calls."));
  show($("#keys .body"), rows(data.keys, ({ rule, id, value }) => [rule, id ?? value], (hot) => key(hot, data.keys[0].calls, data.editable), "No hotspot rule has seen a key lately."));
  show($("#breakers .aside"), data.breakers.total > 0 && `${count(data.breakers.open)} of ${count(data.breakers.total)} open`);
  show($("#breakers .body"), rows(data.breakers.rows, ({ rule, resource }) => [rule, resource], (one) => breaker(one, data.editable), "No breaker has seen a call."));
}
