// Numbers and times as people read them.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const clockTime = new Intl.DateTimeFormat("en", { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

export const reasons = ["flow", "hotspot", "breaker", "overload", "access", "other"];

export const refused = (rates) => reasons.reduce((sum, reason) => sum + rates[reason], 0);

export function count(n) {
  if (n >= 10000) return compact.format(n);
  if (n > 0 && n < 0.05) return "<0.1";
  return n >= 10 ? whole.format(n) : String(+n.toFixed(1));
}

export const plural = (n, noun) => `${whole.format(n)} ${noun}${n === 1 ? "" : "s"}`;

export function percent(share) {
  const p = 100 * Math.min(1, share || 0);
  if (p > 0 && p < 0.05) return "<0.1%";
  return `${p >= 10 ? Math.round(p) : +p.toFixed(1)}%`;
}

// latency takes milliseconds.
export function latency(ms) {
  if (ms === 0) return "0";
  const [value, unit] = ms >= 1000 ? [ms / 1000, "s"] : ms >= 1 ? [ms, "ms"] : [ms * 1000, "µs"];
  return `${count(value)} ${unit}`;
}

export function age(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Math.floor(seconds / size)} ${unit}`;
}

export const clock = (time) => clockTime.format(new Date(time));

export const date = (time) => `${new Date(time).toLocaleDateString("en", { month: "short", day: "numeric" })}, ${clock(time)}`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const causes = {
  queue: "calls queue for the CPU", cpu: "the CPU is at its ceiling", concurrency: "calls queue for a dependency",
  stall: "a dependency answers nothing", memory: "calls fill the memory",
};

// abridge keeps both ends of a long name.
export function abridge(text) {
  const letters = [...text];
  return letters.length > 100 ? `${letters.slice(0, 56).join("")}…${letters.slice(-40).join("")}` : text;
}
