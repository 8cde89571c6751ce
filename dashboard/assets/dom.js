// Builds and updates the page. Strings only ever become text, never markup.

export const $ = (selector, root = document) => root.querySelector(selector);

const shown = (value) => value !== false && value != null;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (shown(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter(shown));
  return element;
}

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// show changes only what differs, so focus, scrolling and selected text outlast an update.
// An element with a data-key keeps its identity when it moves among its siblings, and
// is never reused for another key. Give one to whatever is or holds a link or a button.
export function show(target, ...children) {
  update(target, h("div", null, children));
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function update(target, model) {
  const spare = Map.groupBy(target.childNodes, identity);
  const nodes = [...model.childNodes].map((want) => patch(spare.get(identity(want))?.shift(), want));
  for (const left of spare.values()) left.forEach((node) => node.remove());
  let next = target.firstChild;
  for (const node of nodes) {
    // Moving a node would take the focus from it, so the others move around it.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else target.insertBefore(node, next);
  }
}

function patch(node, want) {
  if (node?.isEqualNode(want)) return node;
  if (node?.nodeType !== Node.ELEMENT_NODE) return node ? Object.assign(node, { data: want.data }) : want;
  for (const name of node.getAttributeNames()) if (!want.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of want.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  update(node, want);
  return node;
}

// A double click on a button is one click. The second would land on whatever the first
// brought under the pointer. A key that is held down is one press, too.
let pressedButton = false;
addEventListener("click", (event) => {
  if (event.detail <= 1) pressedButton = !!event.target.closest("button");
  else if (pressedButton) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);
addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.target.localName !== "textarea" && event.preventDefault(), true);

// onAction runs the action that a button under root names in data-action, with the rest
// of its data. The button does nothing more until that ends.
export function onAction(root, actions) {
  const busy = new WeakSet();
  root.addEventListener("click", async (event) => {
    const button = event.target.closest("[data-action]");
    if (!Object.hasOwn(actions, button?.dataset.action) || busy.has(button)) return;
    busy.add(button);
    try {
      await actions[button.dataset.action]({ ...button.dataset });
    } finally {
      busy.delete(button);
    }
  });
}
