// Calls the API, with the token if there is one.

const tokenKey = `weir-token:${location.pathname}`;

export const token = {
  get: () => sessionStorage.getItem(tokenKey),
  set: (value) => sessionStorage.setItem(tokenKey, value),
  clear: () => sessionStorage.removeItem(tokenKey),
};

// call throws an Error with the reply's status and faults, or with no status if none came.
export async function call(method, path, query = {}, body) {
  const response = await fetch(`api/${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`, {
    method,
    headers: { "Content-Type": "application/json", ...(token.get() && { Authorization: `Bearer ${token.get()}` }) },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(method === "GET" ? 8000 : 40000),
  }).catch(() => {
    throw new Error("the server does not answer");
  });
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  const message = reply?.error ?? `the server answered with status ${response.status}`;
  throw Object.assign(new Error(message), { status: response.status, faults: reply?.faults ?? [], already: reply?.already });
}

// saveRules makes a change to the rules, and returns its name and what to say of it. It
// also succeeds when an earlier try, whose reply was lost, has made the change.
export async function saveRules(...request) {
  const { name, summary, number, again } = await call(...request).catch((error) => {
    if (error.already) return { ...error.already, again: true };
    // Only these statuses say that nothing was done.
    throw error.status < 500 ? error : new Error(`${error.message}, so this may or may not be saved. It is safe to try again`);
  });
  return { name, text: `${summary}. ${again ? "Already saved, in" : "Saved as"} version ${number}` };
}
