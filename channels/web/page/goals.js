import { parse, view } from "./daemon.js";
import { h, prose } from "./dom.js";
import { button, cost, count, dollars, duration, empty, figures, fold, form, heading, list, pill, section, short, terms, titled, verbatim } from "./parts.js";

/**
 * @typedef {{id: number, name: string, text: string, state: string, stage: string, turns: number, worked_nanoseconds: number,
 *   reason?: string, scope?: string, invariants?: string, verify?: string, checks?: string[], guidance?: string[], log?: string[],
 *   budget: {turns?: number, seconds?: number, tokens?: number, dollars?: number}}} Goal
 * @typedef {{plan: string, diff: string, changed_files: number, spent: import("./parts.js").Usage,
 *   results?: {check: string, passed: boolean, output: string}[]}} Work
 */

const ended = (/** @type {Goal} */ g) => g.state === "done" || g.state === "cancelled";
const standing = (/** @type {Goal} */ g) => g.state === "active" ? `${g.stage}, turn ${g.turns + 1}` : count(g.turns, "turn");

/** @type {import("./parts.js").View} */
export async function goals(id) {
  if (id) return goal(await view(`/goal show ${id}`));
  const all = /** @type {Goal[]} */ (await view("/goal list")).reverse();
  const row = (/** @type {Goal} */ g) => h("a.row", { href: `#goals/${g.id}`, "data-key": g.id }, titled(g.name, `Goal ${g.id}`, standing(g)), pill(g.state));
  return [
    heading("Goals", "Chela keeps at each until its checks and a judge say that it is met."),
    list(all.filter((g) => !ended(g)), row) || empty("No goal is open."),
    section("New goal", form("/goal", "What should be true in the end?\ncheck: a command that proves it\nbudget: 10 turns", "Start")),
    section("Ended", list(all.filter(ended), row)),
  ];
}

/** @param {Goal & Work} g */
async function goal(g) {
  const [plan, reason] = await Promise.all([g.plan.replace(/^# Plan\s*$/m, "").trim(), g.reason].map((text) => text && parse(text)));
  const { turns, seconds, tokens, dollars: money } = g.budget;
  const budget = [turns && count(turns, "turn"), seconds && duration(seconds * 1e9), tokens && `${short(tokens)} tokens`, money && dollars(money)];
  return [
    heading(g.name, undefined, "Goals"),
    h("div.row", {}, pill(g.state), h("small.grow", {}, `Goal ${g.id} · ${standing(g)}`), !ended(g) && h("div.row", {},
      g.state === "active" ? button("Pause", `/goal pause ${g.id}`) : button("Resume", `/goal resume ${g.id}`, "primary"),
      button("Follow in chat", `/goal follow ${g.id}`),
      button("Cancel", `/goal clear ${g.id}`, "quiet", "Cancel this goal? Its files stay."))),
    figures({ Turns: String(g.turns), Worked: duration(g.worked_nanoseconds), Cost: cost(g.spent) }),
    reason && h("div.card", {}, prose(reason)),
    section("Plan", plan && h("div.card", {}, prose(plan))),
    section("Checks", list(g.checks, (check) => {
      const result = g.results?.find((r) => r.check === check);
      return fold(check, [h("code.grow", {}, check), pill(result ? (result.passed ? "passed" : "failed") : "not run")], verbatim(result?.output || "No output."));
    })),
    section(`Changes to ${count(g.changed_files, "file")}`, list(g.diff ? g.diff.split(/\n(?=(?:added|changed|deleted) )/) : [], file)),
    section("Terms", terms({
      Goal: g.text === g.name ? "" : g.text, Scope: g.scope, Invariants: g.invariants, Verify: g.verify,
      Advice: g.guidance?.join("\n"), Budget: budget.filter(Boolean).join(", "),
    })),
    !ended(g) && form(`/goal resume ${g.id}`, "Advice, or more budget", "Steer"),
    section("Turns", list(g.log?.toReversed(), (entry) => {
      const [first, ...rest] = entry.split("\n");
      return fold(first, [h("div.grow", {}, first)], verbatim(rest.join("\n").replace(/^`{3,}$\n?/gm, "")));
    })),
  ];
}

/** @param {string} diff one file's @param {number} index */
function file(diff, index) {
  const [title, ...lines] = diff.split("\n"), change = title.split(" ", 1)[0];
  const kind = (/** @type {string} */ line) => ({ "+": "added", "-": "removed", "@": "hunk" })[line[0]] ?? "same";
  return h("details", { "data-key": title, ...index < 3 && { open: "" } },
    h("summary", {}, h("code.grow", {}, title.slice(change.length + 1)), pill(change)),
    h("pre.diff", {}, lines.map((line) => h(`span.${kind(line)}`, {}, line))));
}
