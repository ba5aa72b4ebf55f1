import { view } from "./daemon.js";
import { h } from "./dom.js";
import { button, count, empty, fold, form, heading, list, pill, searchBox, section, titled, when } from "./parts.js";

/**
 * @typedef {{id: number, kind: string, text: string, state: string, replaces?: number, since: string, uses: number,
 *   history: string[] | null, evidence: {message: number, quote: string, time: string}[] | null}} Entry
 */

/** @type {import("./parts.js").View} */
export async function memory(_, filter) {
  /** @type {Entry[][]} */
  const [held, proposed] = await Promise.all([view("/memory list"), view("/memory review")]);
  return [
    heading("Memory", "What Chela believes of you, and why."),
    section("To review", list(proposed, (e) => proposal(e, held.find((old) => old.id === e.replaces)))),
    section("Kept", h("div.stack", {}, held.length > 0 && searchBox("Filter entries"),
      list(held.filter((e) => `${e.kind} ${e.text}`.toLowerCase().includes(filter)).reverse(), entry) || empty("No entry."))),
    section("New entry", form("/memory add", "Something to remember", "Add")),
  ];
}

/** @param {Entry} e */
const evidence = (e) => h("div.prose", {},
  e.evidence?.map((said) => h("blockquote", {}, h("p", {}, `“${said.quote}”`), h("small", {}, `You, ${when(said.time)}, in message ${said.message}`))),
  h("small.plain", {}, e.history?.join("\n")));

/** @param {Entry} e @param {Entry} [old] the one that it contradicts */
function proposal(e, old) {
  const retiring = e.state === "held";
  return h("div.stack", { "data-key": e.id },
    h("div.row", {}, titled(e.text, retiring ? "Expired, or unused for half a year" : old && `In place of “${old.text}”`), pill(e.kind)), evidence(e),
    h("div.row", {}, button(retiring ? "Retire" : "Accept", `/memory accept ${e.id}`, "primary"), button(retiring ? "Keep" : "Reject", `/memory reject ${e.id}`)));
}

/** @param {Entry} e */
const entry = (e) => fold(e.id, [titled(e.text, `Entry ${e.id}`, `used in ${count(e.uses, "task")}`), pill(e.kind)],
  evidence(e), form(`/memory edit ${e.id}`, "The entry's text", "Save", e.text),
  h("div", {}, button("Forget", `/memory forget ${e.id}`, "", "Forget this, and the words that it came from? That cannot be undone.")));
