// The form of each kind of rule, made from the rules file's schema.

import { sentence } from "./format.js";

const schema = await (await fetch("assets/schema.json")).json();

const words = (name) => sentence(name.replaceAll(/[-_]/g, " "));

// resolve folds in what a node refers to. The node's own keywords win.
function resolve(node) {
  const parts = [node.$ref && schema.definitions[node.$ref.split("/").pop()], ...(node.allOf ?? [])].filter(Boolean);
  const inherited = parts.map(resolve).map((part) => (node.$ref ? part : { ...part, examples: undefined }));
  return Object.assign({}, ...inherited, node);
}

// A file may also quote a number, or leave text unquoted, so the first type is the one meant.
const controls = { string: "text", integer: "number", number: "number", boolean: "flag", array: "list", object: "limits" };

function fieldOf(name, node) {
  const { title, description, type, anyOf = [], examples, default: preset, "x-unset": unset } = resolve(node);
  const field = { name, label: title ?? words(name), hint: description, example: preset ?? examples?.[0] };
  const choices = anyOf.find((option) => option.enum)?.enum;
  if (!choices) return { ...field, type: controls[[type].flat()[0]] };
  const others = choices.filter((choice) => choice !== preset).map((choice) => [choice, words(choice)]);
  return { ...field, type: "choice", options: Object.fromEntries([["", unset ?? words(preset)], ...others]) };
}

function formOf({ title, items: { properties }, "x-main": main }) {
  const fields = (names) => names.map((name) => fieldOf(name, properties[name]));
  return { label: title, main: fields(main), more: fields(Object.keys(properties).filter((name) => !main.includes(name))) };
}

export const kinds = Object.fromEntries(
  Object.entries(schema.properties).filter(([, list]) => list.items).map(([kind, list]) => [kind, formOf(list)]),
);
