// Signs in, keeps the view that the address names up to date, and sends what its controls say.
import { approvals } from "./approvals.js";
import { compose, follow, showFrame, showPending, showWork } from "./chat.js";
import { usage } from "./cost.js";
import { asked, listen, say, SignedOut, signIn, signOut, view } from "./daemon.js";
import { byId, h, patch, prose } from "./dom.js";
import { goals } from "./goals.js";
import { jobs } from "./jobs.js";
import { memory } from "./memory.js";
import { empty } from "./parts.js";
import { people } from "./people.js";
import { traces } from "./traces.js";

/** @type {{name: string, icon: string, draw?: import("./parts.js").View}[]} */
const tabs = [
  { name: "Chat", icon: "M6 4h12a3 3 0 0 1 3 3v7a3 3 0 0 1-3 3h-7l-5 4v-4a3 3 0 0 1-3-3V7a3 3 0 0 1 3-3z" },
  { name: "Goals", draw: goals, icon: "M5 21V4h14l-3 5 3 5H5" },
  { name: "Approvals", draw: approvals, icon: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4" },
  { name: "Jobs", draw: jobs, icon: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 2" },
  { name: "Memory", draw: memory, icon: "M6 3h12v18l-6-4-6 4z" },
  { name: "People", draw: people, icon: "M12 3a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4 21c0-4 3-6 8-6s8 2 8 6" },
  { name: "Traces", draw: traces, icon: "M3 6h8M8 12h9M14 18h7" },
  { name: "Cost", draw: usage, icon: "M5 20v-7M12 20V4M19 20V9" },
];
const retryAfter = 2000, toastLasts = 8000;
let waiting = 0, toastEnd = 0, stale = false, refreshing = false;

const words = (/** @type {unknown} */ error) => error instanceof Error ? error.message : String(error);

function place() {
  const [name, id = ""] = location.hash.slice(1).split("/");
  return { tab: tabs.find((tab) => tab.name.toLowerCase() === name) ?? tabs[0], id: /^\d+$/.test(id) ? id : "" };
}

/** @param {Node | string} content */
function toast(content) {
  byId("toast").replaceChildren(content);
  clearTimeout(toastEnd);
  toastEnd = setTimeout(() => byId("toast").replaceChildren(), toastLasts);
}

/** @param {string} text */
const send = (text) => say(text).then(() => true, (error) => { toast(words(error)); return false; });

function drawTabs() {
  document.title = `${waiting ? `(${waiting}) ` : ""}${place().tab.name} · Chela`;
  patch(byId("tabs"), tabs.map((tab) => h("a", { href: `#${tab.name.toLowerCase()}`, "aria-current": tab === place().tab ? "page" : "false" },
    h("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: tab.icon })), tab.name, tab.draw === approvals && waiting > 0 && h("b", {}, String(waiting)))));
}

async function drawView() {
  const { tab, id } = place(), address = location.hash;
  const filter = byId("view").querySelector("input")?.value.toLowerCase() ?? "";
  const content = await tab.draw?.(id, filter).catch((error) => byId("view").querySelector("h1") ? toast(words(error)) : [empty(words(error))]);
  if (content && address === location.hash) patch(byId("view"), [h("div.stack", {}, content)]);
}

async function drawStatus() {
  const [status, pending] = await Promise.all([view("/status"), view("/pending")]);
  waiting = pending.length;
  showPending(pending);
  showWork(status.unanswered > 0);
  drawTabs();
}

/** Reads one at a time, and once more if something changed meanwhile. */
async function refresh() {
  stale = true;
  if (refreshing) return;
  for (refreshing = true; stale;) {
    stale = false;
    await Promise.allSettled([drawView(), drawStatus()]); // the stream tells of an outage
  }
  refreshing = false;
}

function navigate() {
  if (location.hash.startsWith("#sign-in/")) return location.reload();
  const chatting = !place().tab.draw;
  byId("chat").hidden = !chatting;
  byId("view").hidden = chatting;
  byId("view").replaceChildren();
  if (!chatting || matchMedia("(pointer: fine)").matches) byId(chatting ? "draft" : "view").focus();
  follow();
  drawTabs();
  refresh();
}

function takeInput() {
  compose(send);
  addEventListener("hashchange", navigate);
  byId("view").addEventListener("input", ({ target }) => target instanceof HTMLInputElement && refresh());
  byId("sign-out").addEventListener("click", () => signOut().then(() => location.reload(), (error) => toast(words(error))));
  addEventListener("click", ({ target, detail }) => {
    const { say, sure } = target instanceof HTMLButtonElement ? target.dataset : {};
    // A double click's second half could land on the next approval.
    if (say && detail < 2 && (!sure || confirm(sure))) send(say);
  });
  addEventListener("submit", async (event) => {
    event.preventDefault();
    const form = /** @type {HTMLFormElement} */ (event.target);
    if (form.dataset.say && await send(`${form.dataset.say} ${form.querySelector("textarea")?.value}`)) form.reset();
  });
}

/** Listens while the tab is in view, so that news goes to a chat when it is not. */
async function attend() {
  let after = 0, commit = 0;
  for (;;) {
    if (document.hidden) await new Promise((seen) => document.addEventListener("visibilitychange", seen, { once: true }));
    try {
      await listen(after, (frame) => {
        byId("offline").hidden = true;
        showFrame(frame);
        const answer = frame.lines.findLast((line) => line.keys?.some((key) => asked.delete(key)));
        if (answer?.body && place().tab.draw) toast(prose(answer.body));
        if (frame.lines.length || frame.commit !== commit) refresh();
        after = frame.lines.at(-1)?.number ?? after;
        commit = frame.commit;
      });
    } catch (error) {
      if (error instanceof SignedOut) throw error;
      byId("offline").hidden = false;
    }
    if (!document.hidden) await new Promise((later) => setTimeout(later, retryAfter));
  }
}

try {
  const secret = /^#sign-in\/(\w*)/.exec(location.hash)?.[1];
  if (secret !== undefined) {
    history.replaceState(null, "", "/");
    await signIn(secret);
  }
  byId("app").hidden = false;
  takeInput();
  navigate();
  await attend();
} catch (error) {
  byId("app").remove();
  byId("gate").hidden = false;
  byId("why").textContent = words(error);
  addEventListener("hashchange", () => location.reload());
}
