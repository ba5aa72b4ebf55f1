import { view } from "./daemon.js";
import { h } from "./dom.js";
import { button, empty, form, heading, verbatim, when } from "./parts.js";

/** @typedef {{id: number, tool: string, call: string, for?: string, folder?: string, reasons?: string[], always?: string[], expires: string}} Approval */
/** @typedef {{id: number, from: string, question: string, suggestion?: string, expires: string}} Question */

/** @type {import("./parts.js").View} */
export async function approvals() {
  /** @type {(Approval | Question)[]} */
  const all = await view("/pending");
  return [
    heading("Approvals", "Calls that do not run, and questions that are not answered, until you decide."),
    ...all.map((item) => h("article.card.stack", { "data-key": item.id }, "question" in item ? question(item) : approval(item))),
    !all.length && empty("Nothing waits for you."),
  ];
}

/** @param {Approval} a */
const approval = (a) => [
  h("div.row", {}, h("strong.grow", {}, `May ${a.for ?? "Chela"} run `, h("code", {}, a.tool), "?"), h("small", {}, `Approval ${a.id} · lapses ${when(a.expires)}`)),
  verbatim(a.folder ? `(in ${a.folder})\n${a.call}` : a.call),
  h("p", {}, a.reasons?.join(" ").replaceAll("`", "")),
  !!a.always?.length && h("div", {}, h("small", {}, "Always also allows, from now on:"), verbatim(a.always.join("\n"))),
  h("div.row", {}, button("Approve once", `/approve ${a.id}`, "primary"), !!a.always?.length && button("Always", `/approve ${a.id} always`), button("Deny", `/deny ${a.id}`)),
];

/** @param {Question} q */
const question = (q) => [
  h("div.row", {}, h("strong.grow", {}, `${q.from} asks`), h("small", {}, `Question ${q.id} · lapses ${when(q.expires)}`)),
  verbatim(q.question),
  q.suggestion && h("div", {}, h("small", {}, "Suggested answer:"), verbatim(q.suggestion)),
  h("div.row", {}, button(q.suggestion ? "Send the suggestion" : "Yes", `/approve ${q.id}`, "primary"), button("Also from now on", `/approve ${q.id} always`), button("No", `/deny ${q.id}`)),
  form(`/answer ${q.id}`, "Or in your own words", "Answer"),
];
