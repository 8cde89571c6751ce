// The form of each kind of rule, made from the rules file's schema.

import { sentence } from "./format.js";

const schema = await (await fetch("assets/schema.json")).json();

const words = (name) => sentence(name.replaceAll(/[-_.]/g, " "));

// resolve folds in what a node refers to. The node's own keywords win.
function resolve(node) {
  const parts = [node.$ref && schema.definitions[node.$ref.split("/").pop()], ...(node.allOf ?? [])].filter(Boolean);
  const inherited = parts.map(resolve).map((part) => (node.$ref ? part : { ...part, examples: undefined }));
  return Object.assign({}, ...inherited, node);
}

// forms lists the ways in which a value may be written.
function forms(node) {
  const own = resolve(node);
  return [own, ...(own.anyOf ?? own.oneOf ?? []).flatMap(forms)];
}

// A file may also quote a number, or leave text unquoted, so the first type is the one meant.
const typeOf = (node) => forms(node).flatMap((form) => form.type ?? [])[0];

const listIn = (node) => forms(node).find((form) => [form.type].flat().includes("array"));

const scalars = { string: "text", integer: "number", number: "number", boolean: "flag" };

function controlOf(node) {
  const type = typeOf(node);
  if (resolve(node)["x-control"]) return resolve(node)["x-control"];
  if (type === "object") return listIn(resolve(node).additionalProperties) ? "lists" : "limits";
  if (type === "array") return scalars[typeOf(listIn(node).items)] === "number" ? "numbers" : "list";
  return type === "string" && listIn(node) ? "names" : scalars[type];
}

// A hint is the description's first sentence. The pointer shows the rest.
const firstSentence = (text = "") => text.split(/(?<=\.) /)[0];

function fieldOf(name, node) {
  const { title, description, examples, default: preset, "x-unset": unset = "None", "x-hint": hint = firstSentence(description) } = resolve(node);
  const field = { name, label: title ?? words(name), hint, description, example: preset ?? examples?.[0] };
  const choices = forms(node).find((form) => form.enum)?.enum;
  if (!choices) return { ...field, type: controlOf(node) };
  const others = choices.filter((choice) => choice !== preset).map((choice) => [choice, words(choice)]);
  return { ...field, type: "choice", options: Object.fromEntries([["", preset ? words(preset) : unset], ...others]) };
}

// A field that has fields of its own gets a control for each, such as refusal.status.
function fieldsOf(name, node) {
  const { properties } = resolve(node);
  return properties ? Object.entries(properties).map(([inner, part]) => fieldOf(`${name}.${inner}`, part)) : [fieldOf(name, node)];
}

function formOf({ title, items: { properties }, "x-main": main }) {
  const fields = (names) => names.flatMap((name) => fieldsOf(name, properties[name]));
  return { label: title, main: fields(main), more: fields(Object.keys(properties).filter((name) => !main.includes(name))) };
}

// The kinds that are added most often come first.
const names = new Set(["flow", "hotspot", "breaker", ...Object.keys(schema.properties).filter((name) => schema.properties[name].items)]);

export const kinds = Object.fromEntries([...names].map((kind) => [kind, formOf(schema.properties[kind])]));
