import { view } from "./daemon.js";
import { h } from "./dom.js";
import { bar, button, duration, empty, heading, list, pill, spent, titled, when } from "./parts.js";

/**
 * @typedef {{stage: string, at: string, nanoseconds?: number, detail?: string, failed?: boolean, usage?: import("./parts.js").Usage}} Step
 * @typedef {{id: number, person: string, text: string, state: string, events: Step[]}} Trace
 */

const name = (/** @type {Trace} */ t) => t.text || `A message from ${t.person}`;
/** Nanoseconds from a message's arrival to the end of a step. @param {Trace} t */
const elapsed = (t, step = t.events[t.events.length - 1]) => (Date.parse(step.at) - Date.parse(t.events[0].at)) * 1e6;

/** @type {import("./parts.js").View} */
export async function traces(id) {
  if (id) return trace(await view(`/trace ${id}`));
  /** @type {Trace[]} */
  const all = await view("/trace list");
  return [
    heading("Traces", "The way of each recent message, from its arrival to its answer."),
    list(all.reverse(), (t) => h("a.row", { href: `#traces/${t.id}`, "data-key": t.id },
      titled(name(t), t.events[0].detail, when(t.events[0].at), duration(elapsed(t))), pill(t.state))) || empty("There is nothing to trace yet."),
  ];
}

/** @param {Trace} t */
function trace(t) {
  const whole = elapsed(t) || 1;
  const row = (/** @type {Step} */ step) => {
    const took = step.nanoseconds ?? 0, start = Math.max(elapsed(t, step) - took, 0);
    return h("div", {},
      h("div.row", {}, titled(h("strong", {}, step.stage), step.detail?.replace(/^`(.*)`$/, "$1"), spent(step.usage)), step.failed && pill("failed"), h("small", {}, took ? duration(took) : `at ${duration(start)}`)),
      bar(start / whole, took / whole));
  };
  return [
    heading(name(t), undefined, "Traces"),
    h("div.row", {}, pill(t.state), h("small.grow", {}, `Message ${t.id} · ${t.person} · ${when(t.events[0].at)} · ${duration(elapsed(t))}`),
      t.state === "failed" && button("Try again", `/trace retry ${t.id}`, "primary")),
    list(t.events, row, Infinity),
  ];
}
