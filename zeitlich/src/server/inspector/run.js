// One run: loads it, follows it, and holds its parts together.

import { get, isOpen, linkTo, pathOf, post, Refusal } from "./api.js";
import { showChanges } from "./changes.js";
import { arrange, button, complain, h, Kept, repeat } from "./dom.js";
import { cost, counted, dot, duration, statusName, tokens } from "./format.js";
import { History } from "./history.js";
import { pendingView, sentView } from "./pending.js";
import { ask, composer, confirmFirst } from "./prompt.js";
import { Side } from "./side.js";
import { follow } from "./stream.js";
import { Transcript } from "./transcript.js";

/** @typedef {import("./api.js").Run} Run */

const CANCEL = {
  title: "Cancel this run?",
  hint: "Its commands and subagents end, and it cannot be resumed.",
  label: "Cancel it",
};

/** @param {Run} run */
const addressOf = (run) => linkTo(run.run_id);

export class RunView {
  #head = h("header", "head");
  #waits = h("div", { className: "waits", tabIndex: -1 });
  #kept = new Kept();
  #isDue = false;
  #isStale = false;
  #asked = 0;
  #applied = 0;
  /** The ids that were sent as messages, so that a repeat does not start a run too. @type {Set<string>} */
  #messageIds = new Set();
  /** The newest run on the thread. @type {string | undefined} */
  #newest;
  /** @type {{decisions: import("./api.js").Decision[], jobs: import("./api.js").Job[]}} */
  #details = { decisions: [], jobs: [] };
  /** The last event that the details have been read for. */
  #detailed = -1;
  #history;
  #transcript;
  #side;
  #composer;

  /**
   * @param {string} id
   * @param {AbortSignal} signal
   */
  static async open(id, signal) {
    /** @type {Run} */
    const { root } = await get(pathOf(id), signal);
    const history = new History();
    const entries = [];
    for (let after = 0; after !== null; ) {
      const page = await get(`${pathOf(root)}/timeline?after=${after}`, signal);
      entries.push(...page.events);
      after = page.next;
    }
    // These are read last, so that the events from here on leave no gap.
    const [run, top] = await Promise.all([get(pathOf(id), signal), get(pathOf(root), signal)]);
    history.of(root, top.agent);
    for (const entry of entries) history.add(entry);
    const view = new RunView(run, top, history, signal);
    await view.#transcript.showLatest();
    return view;
  }

  /**
   * @param {Run} run
   * @param {Run} root
   * @param {History} history
   * @param {AbortSignal} signal
   */
  constructor(run, root, history, signal) {
    this.run = run;
    this.root = root;
    this.signal = signal;
    this.#history = history;
    this.story = history.of(run.run_id);
    this.#transcript = new Transcript(this);
    this.#side = new Side(history, this.story, (turn) => this.#transcript.show(turn.position).catch(complain));
    this.#composer = composer("Send", (text, id) => this.#send(text, id), `zeitlich.draft.${run.thread_id}`);
    const column = h(
      "div",
      "column",
      this.#head,
      this.#transcript.element,
      this.#waits,
      !run.parent && !run.is_workflow && this.#composer.element,
    );
    this.elements = [column, this.#side.element];
  }

  /**
   * @param {string} text
   * @param {string} id
   */
  async #send(text, id) {
    const { run_id, thread_id } = this.run;
    if (!isOpen(this.run) && !this.#messageIds.has(id))
      return addressOf(await post("runs", { prompt: text, thread_id, run_id: id }));
    this.#messageIds.add(id);
    const send = () => post(`${pathOf(run_id)}/messages`, { text, message_id: id });
    await this.#transcript.whileUnread(id, text, send).catch((error) => {
      if (error instanceof Refusal) this.#messageIds.delete(id);
      throw error;
    });
    this.#isStale = true;
  }

  /**
   * Call it once the elements are on the page.
   * @param {boolean} takesFocus
   */
  start(takesFocus) {
    this.#drawNow();
    // So that what the run waits for is one Tab away.
    if (takesFocus) (this.#waits.firstChild ? this.#waits : this.#transcript.element).focus();
    if (!this.run.parent) repeat(3000, this.signal, () => this.#findNewest());
    repeat(1000, this.signal, () => this.#readDetails());
    const over = new AbortController();
    const untilOver = AbortSignal.any([this.signal, over.signal]);
    repeat(1000, untilOver, async () => {
      this.#transcript.dropDraft();
      if (await follow(this.root.run_id, this.#history.last, this.signal, (event) => this.#receive(event)))
        over.abort();
    });
    // No event tells that a run was interrupted or resumed.
    let rounds = 0;
    repeat(150, this.signal, async () => {
      if (this.#isStale || (++rounds % 10 === 0 && isOpen(this.root))) await this.#refresh();
    });
  }

  /** @param {import("./api.js").Entry | import("./api.js").Passing} event */
  #receive(event) {
    if (event.id) this.#history.add(event);
    if (event.run_id === this.run.run_id) this.#transcript.receive(event);
    this.#isStale ||= event.id !== undefined;
    this.draw();
  }

  async #findNewest() {
    if (isOpen(this.run) || document.hidden) return;
    const { runs } = await get(`runs?limit=1&thread_id=${encodeURIComponent(this.run.thread_id)}`, this.signal);
    this.#newest = runs[0]?.run_id;
    this.draw();
  }

  async #readDetails() {
    const { run, root, signal } = this;
    const last = this.#history.last;
    if (last === this.#detailed || document.hidden) return;
    const { decisions } = await get(`${pathOf(root.run_id)}/decisions`, signal);
    // A job ends with its run.
    const hasJobs = isOpen(run) && run.sandbox_id !== null;
    const { jobs } = hasJobs ? await get(`${pathOf(run.run_id)}/jobs`, signal) : { jobs: [] };
    [this.#details, this.#detailed] = [{ decisions, jobs }, last];
    this.draw();
  }

  async #refresh() {
    this.#isStale = false;
    const number = ++this.#asked;
    const root = get(pathOf(this.root.run_id), this.signal);
    const fresh = await Promise.all([root, this.run.parent ? get(pathOf(this.run.run_id), this.signal) : root]);
    // A button's request can overtake the poll's.
    if (number < this.#applied) return;
    this.#applied = number;
    [this.root, this.run] = fresh;
    this.draw();
  }

  draw() {
    if (!this.#isDue) requestAnimationFrame(() => this.#drawNow());
    this.#isDue = true;
  }

  #drawNow() {
    const { run, root } = this;
    this.#isDue = false;
    if (this.signal.aborted) return;
    document.title = `${run.title.slice(0, 60) || run.run_id} · zeitlich`;
    const turns = run.is_workflow ? "workflow" : counted(run.turns, "turn");
    const numbers = [run.agent, turns, tokens(run.usage), cost(run.cost_usd), duration(run.worked_ms)].join("  ·  ");
    arrange(this.#head, [
      this.#kept.get("title", [run.title, run.status, numbers], () =>
        h(
          "div",
          "title",
          h("h1", { title: run.title }, run.title || run.run_id),
          h("p", "meta", h("span", `status ${run.status}`, dot(run.status), statusName(run.status)), numbers),
          run.forked_from &&
            h(
              "a",
              { className: "meta", href: linkTo(run.forked_from.run_id) },
              `Forked from ${run.forked_from.run_id} after turn ${run.forked_from.turn}`,
            ),
        ),
      ),
      this.#kept.get("actions", [root.status, this.#history.sandboxes.size > 0], () => this.#actions()),
    ]);
    const [error, newest] = [run.error?.message, this.#newest ?? run.run_id];
    arrange(this.#waits, [
      newest !== run.run_id &&
        this.#kept.get("newest", newest, () =>
          h("a", { className: "onward", href: linkTo(newest) }, "This conversation goes on in a later run →"),
        ),
      error !== undefined &&
        this.#kept.get("error", error, () => h("div", { className: "error", role: "alert" }, error)),
      root.pending.some((it) => it.kind === "approval") &&
        root.sent.length > 0 &&
        this.#kept.get("sent", root.sent.length, () => sentView(root.sent)),
      ...root.pending.map((item) =>
        this.#kept.get(`item ${item.id}`, 0, () => pendingView(root.run_id, item, () => this.#refresh())),
      ),
    ]);
    this.#composer.box.placeholder = isOpen(run) ? "Send a message to this run" : "Continue this thread in a new run";
    this.#kept.sweep();
    this.#transcript.draw();
    this.#side.draw(run, root, { ...this.#details, ...(isOpen(run) ? {} : { jobs: [] }) });
  }

  #actions() {
    const { run, root } = this;
    const act = (/** @type {string} */ verb) => () =>
      post(`${pathOf(root.run_id)}/${verb}`).then(() => this.#refresh());
    return h(
      "div",
      "actions",
      h("a", { className: "button narrow", href: "#/" }, "All runs"),
      run.parent !== null && h("a", { className: "button", href: linkTo(run.parent) }, "↑ Parent"),
      this.#history.sandboxes.size > 0 && button("", "Changes", () => showChanges(run.run_id)),
      ["stalled", "interrupted"].includes(root.status) && button("primary", "Resume", act("resume")),
      isOpen(root) &&
        button("danger", run.parent ? "Cancel the root" : "Cancel run", () => confirmFirst(CANCEL, act("cancel"))),
    );
  }

  /** @param {number} turn */
  fork(turn) {
    const hint = "A new run goes on from a copy of the thread, with the files of that turn if it has a checkpoint.";
    const inexact = h("input", { type: "checkbox" });
    const extra = h("label", { hidden: true }, inexact, " Fork with the latest files");
    ask({ title: `Fork after turn ${turn}`, hint, label: "Fork", extra }, async (prompt, run_id) => {
      try {
        return addressOf(
          await post(`${pathOf(this.run.run_id)}/fork`, { prompt, turn, run_id, inexact: inexact.checked }),
        );
      } catch (error) {
        // Only the server can tell whether a later call may have changed the files.
        extra.hidden &&= !(error instanceof Refusal && error.code === "inexact_fork");
        throw error;
      }
    });
  }
}
