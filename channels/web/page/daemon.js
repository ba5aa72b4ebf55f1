// The calls to the daemon. The token is in localStorage, which, unlike a cookie, belongs to one port.

/** @typedef {import("./dom.js").Tree} Tree */
/** @typedef {{label: string, command: string}} Button */
/** @typedef {{number: number, text: string, at?: string, said?: boolean, via?: string, body?: Tree, failed?: boolean, buttons?: Button[], keys?: string[], trace?: number}} Line */
/** @typedef {{first: number, lines: Line[], progress: Tree[], commit: number}} Frame */

const silenceLimit = 40_000; // the daemon sends something every 15 seconds
let token = localStorage.getItem("session") ?? "";

/** The daemon does not know this browser. */
export class SignedOut extends Error {}

/** @param {string} path @param {object} body @param {AbortSignal} [signal] */
async function post(path, body, signal = AbortSignal.timeout(silenceLimit)) {
  const response = await fetch(path, { method: "POST", headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(body), signal })
    .catch((cause) => { throw new Error("Chela does not answer: check that it runs, and try again.", { cause }); });
  if (!response.ok) throw new (response.status === 401 ? SignedOut : Error)(await response.text());
  return response;
}

/** Trades a link's secret for a session. @param {string} secret */
export async function signIn(secret) {
  token = secret;
  token = await (await post("sign-in", {})).json();
  localStorage.setItem("session", token);
}

export async function signOut() {
  await post("sign-out", {});
  localStorage.removeItem("session");
}

/** Returns what `chela COMMAND --json` would print. @param {string} command @returns {Promise<any>} */
export const view = async (command) => (await post("view", { text: command })).json();

/** @param {string} text @returns {Promise<Tree>} */
export const parse = async (text) => (await post("markdown", { text })).json();

/** The keys of this tab's messages. @type {Set<string>} */
export const asked = new Set();
/** A message that may have arrived keeps its key until it surely has. @type {Map<string, string>} */
const unsure = new Map();

/** Resolves once a message is in the inbox. @param {string} text */
export async function say(text) {
  const key = unsure.get(text) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  unsure.set(text, key);
  asked.add(`web:${key}`);
  await post("say", { text, key });
  unsure.delete(text);
}

/**
 * Reads server-sent events until the tab is hidden; EventSource could not send the token.
 * @param {number} after @param {(frame: Frame) => void} show
 */
export async function listen(after, show) {
  const stop = new AbortController();
  const end = () => stop.abort();
  document.addEventListener("visibilitychange", end, { signal: stop.signal });
  let silence = setTimeout(end, silenceLimit);
  try {
    const body = /** @type {ReadableStream} */ ((await post("events", { after }, stop.signal)).body);
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", read; !(read = await reader.read()).done;) {
      clearTimeout(silence);
      silence = setTimeout(end, silenceLimit);
      const events = (rest + read.value).split("\n\n");
      rest = events.pop() ?? "";
      for (const event of events) show(JSON.parse(event.slice("data: ".length)));
    }
  } catch (error) {
    if (!stop.signal.aborted) throw error;
  } finally {
    clearTimeout(silence);
    end();
  }
}
