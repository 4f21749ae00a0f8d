"use strict";
// Strings only ever become text nodes or attribute values. Nothing on this page parses markup.

const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") node.addEventListener("click", value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

const make = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const draw = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function refill(node, ...children) {
  node.replaceChildren();
  return filled(node, {}, children);
}

const link = (text, onclick) => make("button", { class: "link", onclick }, text);
const dim = (text) => make("span", { class: "dim" }, text);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}
