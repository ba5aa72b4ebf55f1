// What the views are made of. A button or a form holds the command that it sends; app.js sends it.
import { h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */
/** @typedef {{calls: number, input_tokens: number, cached_tokens: number, output_tokens: number, dollars: number, unpriced_calls: number}} Usage */
/** @typedef {(id: string, filter: string) => Promise<Child[]>} View */

/** @param {string} title @param {Child} [about] @param {string} [back] the view that it is part of */
export const heading = (title, about, back) =>
  h("header.heading", {}, back && h("a", { href: `#${back.toLowerCase()}` }, `← ${back}`), h("h1", {}, title), about && h("p", {}, about));

/** @param {string} title @param {Child} content @returns {Child} */
export const section = (title, content) => content && h("section.stack", { "data-key": title }, h("h2", {}, title), content);

/** @param {string} text */
export const empty = (text) => h("p.empty", {}, text);

/** @template T @param {T[] | undefined} items @param {(item: T, index: number) => Child} row @returns {Child} */
export const list = (items, row, maxRows = 100) => !!items?.length &&
  h("div.list", {}, items.slice(0, maxRows).map(row), items.length > maxRows && h("div", {}, h("small", {}, `And ${items.length - maxRows} more.`)));

/** A row's words, over its small print. @param {Child} text @param {Child[]} notes */
export const titled = (text, ...notes) => h("div.grow", {}, text, h("small", {}, notes.filter(Boolean).flatMap((note, i) => i ? [" · ", note] : [note])));

/** @param {string | number} key @param {Child[]} summary @param {Child[]} content */
export const fold = (key, summary, ...content) => h("details", { "data-key": key }, h("summary", {}, summary), h("div.stack", {}, content));

export const searchBox = (/** @type {string} */ label) => h("input", { type: "search", placeholder: label, "aria-label": label });

/** @param {string} label @param {string} command @param {string} [style] @param {string} [sure] a question to ask first */
export const button = (label, command, style, sure = "") =>
  h(style ? `button.${style}` : "button", { type: "button", "data-say": command, "data-key": command, "data-sure": sure }, label);

/** Sends a command, followed by what is typed. @param {string} command @param {string} label @param {string} action @param {string} [text] */
export const form = (command, label, action, text) => h("form.row", { "data-say": command, "data-key": command },
  h("textarea.grow", { rows: text || label.includes("\n") ? 3 : 1, required: "", placeholder: label, "aria-label": label }, text), h("button", {}, action));

/** @type {Record<string, string>} */
const tones = {
  done: "good", passed: "good", delivered: "good", answered: "good", active: "live", running: "live", owner: "live",
  waiting: "warn", paused: "warn", missed: "warn", failed: "bad", exhausted: "bad",
};
export const pill = (/** @type {string} */ state) => h(`span.pill.${tones[state] ?? "calm"}`, {}, state);

/** @param {Record<string, string>} all */
export const figures = (all) => h("div.figures.card", {}, Object.entries(all).map(([label, value]) => h("div", {}, h("small", {}, label), h("b", {}, value))));

/** @param {Record<string, string | undefined>} all @returns {Child} */
export const terms = (all) => Object.values(all).some(Boolean) &&
  h("dl.terms.card", {}, Object.entries(all).flatMap(([label, value]) => value ? [h("dt", {}, label), h("dd", {}, value)] : []));

/** A stretch of a whole, from 0 to 1. @param {number} from @param {number} length */
export const bar = (from, length) =>
  h("svg.bar", { "aria-hidden": "true" }, h("rect", { x: `${Math.min(from * 100, 99)}%`, width: `${Math.max(length * 100, 1)}%`, height: 6, rx: 3 }));

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {string} time */
export const when = (time) => (new Date(time).toDateString() === new Date().toDateString() ? clock : calendar).format(new Date(time));
export const short = (/** @type {number} */ n) => compact.format(n);
export const count = (/** @type {number} */ n, /** @type {string} */ noun) => `${n} ${noun}${n === 1 ? "" : "s"}`;
export const dollars = (/** @type {number} */ n) => `$${n.toFixed(n > 0 && n < 0.01 ? 4 : 2)}`;
export const tokens = (/** @type {Usage} */ u) => u.input_tokens + u.output_tokens;
export const cost = (/** @type {Usage} */ u) => u.calls && u.unpriced_calls === u.calls ? "unpriced" : dollars(u.dollars) + (u.unpriced_calls ? "+" : "");
export const spent = (/** @type {Usage | undefined} */ u) => u && `${short(tokens(u))} tokens, ${cost(u)}`;

/** @param {number} nanoseconds */
export function duration(nanoseconds) {
  const [unit, size] = Object.entries({ d: 86400e9, h: 3600e9, min: 60e9, s: 1e9 }).find(([, size]) => nanoseconds >= size) ?? ["ms", 1e6];
  return `${Number((nanoseconds / size).toFixed(nanoseconds < 10 * size ? 1 : 0))} ${unit}`;
}

/** Shows text with a name for each character that cannot be seen. @param {string} text */
export const verbatim = (text) => h("pre", {}, text.replace(/(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu,
  (c) => `‹U+${c.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`));
