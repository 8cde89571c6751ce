// What the page shows lives in the URL's fragment, so that a view can be shared.

// A link can be mistyped. A value that fails its pattern counts as absent.
const patterns = { view: /^(rules|oncall)$/, span: /^(1|10)m$/, offset: /^\d{1,9}$/, sort: /^(name|calls|passed|refused|failed|p99|active)$/ };

export const place = () =>
  Object.fromEntries([...new URLSearchParams(location.hash.slice(1))].filter(([name, value]) => !Object.hasOwn(patterns, name) || patterns[name].test(value)));

// link returns the present place with some changes. An empty value removes one.
// The fragment is never empty, as that would scroll to the top.
export const link = (changes, from = place()) =>
  `#${new URLSearchParams(Object.entries({ ...from, ...changes }).filter(([, value]) => value)).toString() || "all"}`;

// move goes to a place without adding to the browser's history.
export const move = (changes) => location.replace(link(changes));

// refresh asks for the view to be read again now.
export const refresh = () => dispatchEvent(new Event("refresh"));

// bindSearch keeps a search box and the place in step.
export function bindSearch(input) {
  const follow = () => {
    if (document.activeElement !== input) input.value = place().search ?? "";
  };
  input.addEventListener("input", () => move({ search: input.value, offset: "" }));
  addEventListener("hashchange", follow);
  follow();
}
