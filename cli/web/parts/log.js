// The end of a job's log, as it grows.

import { path, stream } from "../lib/api.js";
import { create, h, render } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { backOff, pause, whileVisible } from "../lib/live.js";

/** The most that is kept, in characters and in elements. */
const [MOST_TEXT, MOST_BLOCKS] = [256 * 1024, 2000];
/** Text is added so often, however fast it comes. */
const PACE = 100;
const CATCHING_UP = 6000;

const ESCAPES = /\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))|[\0-\x08\x0b\x0c\x0e-\x1f\x7f]/g;

/** Without colours, and with only the last state of a progress bar. */
function plain(text) {
  const settled = (line) => line.split("\r").findLast(Boolean) ?? "";
  return text.replace(ESCAPES, "").split("\n").map(settled).join("\n");
}

/** `follow` takes a job and the query for its log. It starts afresh only for another log or attempt. */
export function logView(whole) {
  const lines = create(h("div"));
  const lastLine = create(h("div"));
  const text = create(h("div.log", { tabindex: 0, role: "region", "aria-label": "Text of the log" }, lines, lastLine));
  const note = create(h("p.log-note"));
  const element = create(h("div", text, note));
  let [source, following] = [null, new AbortController()];
  let job, unshown, size, isCut, timer;

  function clear() {
    [unshown, size, isCut] = ["", 0, false];
    lines.replaceChildren();
    lastLine.replaceChildren();
  }

  function flush() {
    clearTimeout(timer);
    timer = null;
    const wasAtEnd = text.scrollHeight - text.scrollTop - text.clientHeight < 24;
    const end = unshown.lastIndexOf("\n") + 1;
    if (end) {
      const block = plain(unshown.slice(0, end));
      lines.append(create(h("div", block)));
      size += block.length;
    }
    unshown = unshown.slice(end);
    lastLine.textContent = plain(unshown);
    while (lines.childElementCount > 1 && (size > MOST_TEXT || lines.childElementCount > MOST_BLOCKS)) {
      size -= lines.firstChild.textContent.length;
      lines.firstChild.remove();
      isCut = true;
    }
    if (wasAtEnd) text.scrollTop = text.scrollHeight;
  }

  function say(state, hasEnded) {
    text.dataset.empty = hasEnded ? "Nothing was written." : "Nothing has been written yet.";
    render(note, state, isCut && [" Only the end is shown, and ", h("code", `rota logs ${job.id}`), " prints it all."]);
  }

  function progress() {
    flush();
    say("Following…");
  }

  /** Resolves to whether there is no more to come. */
  async function read(query, signal) {
    for (let failures = 0; !signal.aborted;) {
      let received = 0;
      try {
        text.hidden = false;
        say("Following…");
        for await (const piece of stream(path`/jobs/${job.id}/logs`, { query, signal })) {
          // Each connection starts with the tail again.
          if (!received) clear();
          received += piece.length;
          isCut ||= received >= MOST_TEXT;
          unshown = (unshown + piece).slice(-MOST_TEXT);
          timer ??= setTimeout(progress, PACE);
        }
        flush();
        say("The log has ended.", true);
        // If the script still runs once the page has caught up, the stream was only cut short.
        if (job.state === "RUNNING" && !query.step) await pause(CATCHING_UP, signal);
        if (job.state !== "RUNNING" || query.step) return true;
      } catch (error) {
        if (signal.aborted) break;
        flush();
        text.hidden = !size && !unshown;
        say(`${sentence(error.message)}${error.mayPass ? " Trying again…" : ""}`);
        if (!error.mayPass) return false;
        await pause(backOff(failures++), signal);
      }
    }
    return false;
  }

  function follow(latest, query) {
    job = latest;
    const next = JSON.stringify([job.id, job.restarts, query]);
    if (next === source) return;
    source = next;
    following.abort();
    const own = (following = new AbortController());
    clear();
    whileVisible(own.signal, async (signal) => {
      if (await read({ ...query, follow: true, tail: MOST_TEXT }, signal)) own.abort();
    });
  }

  whole.addEventListener("abort", () => following.abort());
  return { element, follow };
}
