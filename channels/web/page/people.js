import { view } from "./daemon.js";
import { h } from "./dom.js";
import { button, form, heading, list, pill, section, titled, when } from "./parts.js";

/** @typedef {{name: string, role: string, ids: string[] | null}} Person */
/** @typedef {{id: number, with: string, kind: string, what: string, of?: number, reply?: string, until?: string}} Share */

/** @type {import("./parts.js").View} */
export async function people() {
  /** @type {[Person[], Share[]]} */
  const [persons, shares] = await Promise.all([view("/people"), view("/share list")]);
  /** @type {import("./memory.js").Entry[]} */
  const entries = shares.some((s) => s.kind === "entry") ? await view("/memory list") : [];
  const words = (/** @type {Share} */ s) => s.kind === "entry" ? entries.find((e) => e.id === s.of)?.text ?? `Entry ${s.of}` : s.what;
  return [
    heading("People", "Who may talk to Chela. They know nothing of yours but what is shared."),
    list(persons, (p) => h("div.row", { "data-key": p.name }, titled(p.name, p.ids?.join(", ") || "no account yet"), pill(p.role))),
    ...[...new Set(shares.map((s) => s.with))].map((audience) => section(`Shared with ${audience.replace(/^@([a-z]+)_/, "the group $1:")}`,
      list(shares.filter((s) => s.with === audience), (s) => h("div.row", { "data-key": s.id },
        titled(words(s), s.kind, s.reply, s.until && `until ${when(s.until)}`), button("Revoke", `/share revoke ${s.id}`))))),
    section("Share", form("/share", "NAME fact TEXT", "Share")),
  ];
}
