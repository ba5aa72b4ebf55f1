import { parse, view } from "./daemon.js";
import { h, prose } from "./dom.js";
import { button, count, duration, empty, form, heading, list, pill, searchBox, section, spent, terms, titled, when } from "./parts.js";

/**
 * @typedef {{at: string, outcome: string, text?: string, usage?: import("./parts.js").Usage}} Run
 * @typedef {{id: number, state: string, text: string, zone: string, started: number, missed: number, runs: Run[] | null,
 *   next?: string, cron?: string, every_nanoseconds?: number, watch?: string, gate?: string, routine?: string, to?: string}} Job
 */

const name = (/** @type {Job} */ j) => j.text.split("\n")[0].slice(0, 200) || `Routine ${j.routine}`;

/** @param {Job} j */
function schedule(j) {
  if (j.watch) return `watches ${j.watch}`;
  return j.every_nanoseconds ? `every ${duration(j.every_nanoseconds)}` : j.cron ?? "once";
}

/** @type {import("./parts.js").View} */
export async function jobs(id, filter) {
  if (id) return job(await view(`/cron show ${id}`));
  /** @type {Job[]} */
  const all = await view("/cron list");
  return [
    heading("Jobs", "Work that Chela does on a schedule."),
    all.length > 10 && searchBox("Filter jobs"),
    list(all.filter((j) => j.text.toLowerCase().includes(filter)), (j) => h("a.row", { href: `#jobs/${j.id}`, "data-key": j.id },
      titled(name(j), schedule(j), j.next && `next ${when(j.next)}`, !!j.runs?.length && `last run: ${j.runs.at(-1)?.outcome}`), pill(j.state))) || empty("No job."),
    section("New job", form("/cron add", "--every 1d Check the backups", "Add")),
  ];
}

/** @param {Job} j */
async function job(j) {
  const runs = await Promise.all((j.runs ?? []).toReversed().map(async (run) => ({ ...run, body: run.text && await parse(run.text) })));
  return [
    heading(name(j), undefined, "Jobs"),
    h("div.row", {}, pill(j.state), h("small.grow", {}, `Job ${j.id}`), h("div.row", {}, button("Run now", `/cron run ${j.id}`),
      j.state === "active" && button("Pause", `/cron pause ${j.id}`), j.state === "paused" && button("Resume", `/cron resume ${j.id}`),
      button("Remove", `/cron remove ${j.id}`, "quiet", "Remove this job?"))),
    terms({
      Task: j.text === name(j) ? "" : j.text, Schedule: `${schedule(j)} (${j.zone})`, Next: j.next && when(j.next),
      "Came due": `${count(j.started + j.missed, "time")}, ${j.missed} missed`, Gate: j.gate, Routine: j.routine, To: j.to,
    }),
    section("Latest runs", list(runs, (run) => h("div.stack", { "data-key": run.at },
      h("div.row", {}, titled(when(run.at), spent(run.usage)), pill(run.outcome)), run.body && prose(run.body))) || empty("It has not run yet.")),
  ];
}
