import { view } from "./daemon.js";
import { h } from "./dom.js";
import { bar, cost, count, dollars, empty, figures, fold, heading, list, section, short, spent, titled, tokens } from "./parts.js";

/** @typedef {import("./parts.js").Usage} Usage */
/** @typedef {Usage & {day: string}} Day */

const date = (/** @type {Day} */ d) => new Date(`${d.day}T12:00`).toLocaleDateString(undefined, { day: "numeric", month: "short" });

/** @type {import("./parts.js").View} */
export async function usage() {
  /** @type {{today: Usage, last_30_days: Usage, days: Day[], accounts: (Usage & {account: string})[]}} */
  const { today, last_30_days: month, days, accounts } = await view("/usage");
  const priced = month.dollars > 0; // a local model has only tokens to show
  const amount = (/** @type {Usage} */ u) => priced ? u.dollars : tokens(u);
  /** @param {string} title @param {RegExp} kinds */
  const breakdown = (title, kinds) => section(title, list(accounts.filter((a) => kinds.test(a.account)).sort((a, b) => amount(b) - amount(a)), (a) =>
    h("div", {}, h("div.row", {}, h("span.grow", {}, a.account.replace(/^(model|person)\//, "").replace("/", " ")), h("small", {}, spent(a))), bar(0, amount(a) / amount(month))), 10));
  return [
    heading("Cost", "What the models took, for everyone."),
    figures({ Today: cost(today), "30 days": cost(month), Cached: `${Math.round(100 * month.cached_tokens / (month.input_tokens || 1))}%` }),
    section(priced ? "Cost by day" : "Tokens by day", !amount(month) ? empty("No model has been called in 30 days.") : h("div.list", {},
      h("div", {}, chart(days, amount, priced ? dollars : short)),
      fold("days", [h("small", {}, "As a list")], ...days.filter((d) => d.calls).reverse().map((d) => titled(date(d), spent(d), count(d.calls, "call")))))),
    breakdown("By model", /^model\//), breakdown("By person", /^person\//), breakdown("By goal, job or group", /^(goal|job|group)\//),
  ];
}

/** @param {Day[]} days @param {(day: Day) => number} amount @param {(n: number) => string} label */
function chart(days, amount, label) {
  const most = Math.max(...days.map(amount)), step = 10 ** Math.floor(Math.log10(most)) / 5;
  const top = Math.ceil(most / step) * step, left = 12, slot = (100 - left) / days.length;
  return h("svg.chart", { role: "img", "aria-label": `A bar for each of ${days.length} days; the highest is ${label(most)}` },
    [0, 50, 100].flatMap((y) => [h("line", { x1: `${left}%`, x2: "100%", y1: `${y}%`, y2: `${y}%` }), h("text", { y: `${y}%`, dy: 4 }, label(top * (1 - y / 100)))]),
    days.flatMap((d, i) => {
      const height = 100 * amount(d) / top, x = left + i * slot;
      return [
        h("rect", { x: `${x + slot * 0.15}%`, width: `${slot * 0.7}%`, y: `${100 - height}%`, height: `${height}%`, rx: 2 }, h("title", {}, `${date(d)}: ${spent(d)}`)),
        (days.length - 1 - i) % 7 === 0 && h("text", { x: `${x + slot / 2}%`, y: "100%", dy: 20, "text-anchor": "middle" }, date(d)),
      ];
    }));
}
