// A run's messages. Only a stretch of them is on the page, however long the thread is.

import { get, pathOf } from "./api.js";
import { attachments, callView } from "./calls.js";
import { arrange, button, complain, h, Kept } from "./dom.js";
import { cost, counted, duration, tokens, visible } from "./format.js";
import { clipped, prose } from "./prose.js";

/** @typedef {import("./api.js").Message} Message */
/** @typedef {import("./api.js").Run} Run */

/** How many messages are fetched at a time, and how many stay. */
const [PAGE, MOST] = [80, 320];

export class Transcript {
  #list = h("div", "messages");
  #draft = h("div", "draft");
  #thinking = h("div", "thinking");
  #notice = h("div", "notice");
  element = h("div", { className: "transcript", tabIndex: 0, role: "region", ariaLabel: "Transcript" }, this.#list);
  /** @type {Map<number, Message>} */
  #messages = new Map();
  /** The stretch that is loaded. `#to` is infinite while it reaches the thread's end. */
  #from = 0;
  #to = Number.POSITIVE_INFINITY;
  /** Messages that arrive while a stretch is being fetched. @type {Message[] | null} */
  #late = null;
  #follows = true;
  /** What was sent from here and is not in the thread yet, by its id. @type {Map<string, HTMLElement>} */
  #unread = new Map();
  /** @type {Map<string, boolean>} */
  #opened = new Map();
  /** @type {Map<string, string>} */
  #progress = new Map();
  #kept = new Kept();
  #view;

  /**
   * @param {{run: Run, root: Run, story: import("./history.js").Story, signal: AbortSignal,
   *   fork: (turn: number) => void}} view
   */
  constructor(view) {
    this.#view = view;
    const scroller = this.element;
    let lastTop = 0;
    scroller.onscroll = () => {
      const [followed, top] = [this.#follows, scroller.scrollTop];
      // The content may have grown since this view scrolled itself, so only a move up lets go of the end.
      if (scroller.scrollHeight - top - scroller.clientHeight < 40) this.#follows = this.#to > this.#end;
      else if (top < lastTop) this.#follows = false;
      lastTop = top;
      if (followed !== this.#follows) this.draw();
    };
    new ResizeObserver(() => this.#stayAtEnd()).observe(this.#list);
    new ResizeObserver(() => this.#stayAtEnd()).observe(scroller);
  }

  get #end() {
    return Math.max(this.#view.run.positions.to, this.#view.story.end);
  }

  showLatest() {
    this.#follows = true;
    return this.#load(Math.max(0, this.#end - PAGE), this.#end);
  }

  /** @param {number} position */
  async show(position) {
    if (!this.#messages.has(position)) await this.#load(Math.max(0, position - PAGE / 4), position + PAGE);
    this.#follows = false;
    const target = this.#list.querySelector(`[data-position="${position}"]`);
    target?.scrollIntoView();
    target?.animate({ backgroundColor: ["var(--tint)", "transparent"] }, 1500);
  }

  /**
   * Makes these the messages that are shown, and begins with a whole turn.
   * @param {number} start
   * @param {number} end
   */
  async #load(start, end) {
    const { run, story, signal } = this.#view;
    const from = story.turns.findLast((turn) => turn.position <= start)?.position ?? start;
    const reachesEnd = end >= this.#end;
    /** @type {Message[]} */
    const late = [];
    this.#late = late;
    const limit = Math.min(1000, end - from + (reachesEnd ? PAGE : 0));
    const page = await get(`${pathOf(run.run_id)}/messages?markdown=true&from=${from}&limit=${limit}`, signal);
    if (this.#late !== late) return;
    [this.#from, this.#to, this.#late] = [from, page.next ?? Number.POSITIVE_INFINITY, null];
    this.#messages.clear();
    for (const message of [...page.messages, ...late]) this.#put(message);
    this.draw();
  }

  /** @param {Message} message */
  #put(message) {
    this.#late?.push(message);
    if (message.position >= this.#from && message.position < this.#to) this.#messages.set(message.position, message);
  }

  /** @param {import("./api.js").Entry | import("./api.js").Passing} event */
  receive(event) {
    this.#notice.textContent =
      event.type === "retrying" ? `Trying again in ${duration(event.wait_ms)}: ${event.cause}` : "";
    if (event.type === "thinking") this.#thinking.append(event.text);
    if (event.type === "text" && !this.#view.run.is_workflow) this.#draft.append(event.text);
    if (["discard_text", "reply", "steps", "stopped"].includes(event.type)) this.dropDraft();
    if (event.type === "tool_progress") this.#progress.set(event.call_id, event.text);
    if (event.type === "rewound") this.#drop((position) => position >= event.position);
    if (event.id && event.message) this.#put(event.message);
    if (event.type === "user") {
      const read = [...this.#unread].find(([, it]) =>
        event.message?.text.includes(it.firstChild?.textContent?.trim() ?? ""),
      );
      if (read) this.#unread.delete(read[0]);
    }
    if (this.#messages.size <= MOST) return;
    // What the user is reading stays. Otherwise the oldest go.
    if (this.#follows && this.#view.run.is_workflow) this.#from = this.#end - PAGE;
    else if (this.#follows)
      this.#from = this.#view.story.turns.findLast((it) => it.position <= this.#end - PAGE)?.position ?? this.#from;
    else this.#to = Math.min(this.#to, this.#from + MOST);
    this.#drop((position) => position < this.#from || position >= this.#to);
  }

  /**
   * Shows a message until the run has read it.
   * @param {string} id
   * @param {string} text
   * @param {() => Promise<unknown>} send
   */
  async whileUnread(id, text, send) {
    this.#unread.set(id, unread(text));
    this.#follows = true;
    this.draw();
    try {
      await send();
    } catch (error) {
      this.#unread.delete(id);
      this.draw();
      throw error;
    }
  }

  dropDraft() {
    this.#thinking.replaceChildren();
    this.#draft.replaceChildren();
  }

  /** @param {(position: number) => boolean} goes */
  #drop(goes) {
    for (const position of this.#messages.keys()) if (goes(position)) this.#messages.delete(position);
  }

  draw() {
    const { run, story } = this.#view;
    const turns = new Map(story.turns.map((turn) => [turn.position, turn]));
    const messages = [...this.#messages.values()].sort((a, b) => a.position - b.position);
    const results = new Map(messages.map((message) => [message.call_id, message]));
    const blocks = messages.flatMap((message) => {
      const notes = [...(story.notes.get(message.position) ?? [])];
      if (message.position === run.positions.from && message.position > this.#from)
        notes.unshift(run.forked_from ? "This fork begins here" : "This run begins here");
      const rules = notes.map((note) => this.#kept.get(`${message.position} ${note}`, 0, () => h("div", "rule", note)));
      if (message.role === "tool") return rules;
      return [
        ...rules,
        message.role === "user" ? this.#user(message) : this.#turn(message, turns.get(message.position), results),
      ];
    });
    const isAtEnd = this.#to >= this.#end;
    // From here on the server knows whether they still wait.
    for (const { message_id } of run.sent) this.#unread.delete(message_id);
    const sent = run.sent
      .filter((it) => !it.is_in_thread)
      .map((it) => this.#kept.get(`sent ${it.message_id}`, 0, () => unread(it.text)));
    arrange(this.#list, [
      this.#from > 0 && messages.length > 0 && this.#earlier(),
      ...blocks,
      messages.length === 0 &&
        run.status !== "running" &&
        this.#kept.get("none", 0, () => h("div", "rule", "The run has no messages")),
      ...(isAtEnd ? [this.#thinking, this.#draft, this.#notice, ...sent, ...this.#unread.values()] : [this.#later()]),
      !(isAtEnd && this.#follows) &&
        this.#kept.get("latest", 0, () => button("latest", "Go to the end ↓", () => this.showLatest())),
    ]);
    this.#kept.sweep();
    this.#stayAtEnd();
  }

  #stayAtEnd() {
    if (this.#follows) this.element.scrollTop = this.element.scrollHeight;
  }

  #earlier() {
    const label = `${counted(this.#from, "earlier message")}${this.#from <= this.#view.run.positions.from ? " on this thread" : ""}`;
    return this.#kept.get("earlier", label, () =>
      button("more", label, async () => {
        const first = this.#list.querySelector("[data-position]");
        const [top, from] = [first?.getBoundingClientRect().top ?? 0, Math.max(0, this.#from - PAGE)];
        this.#follows = false;
        await this.#load(from, Math.min(this.#to, this.#end, from + MOST));
        this.element.scrollTop += (first?.getBoundingClientRect().top ?? 0) - top;
      }),
    );
  }

  #later() {
    const label = counted(this.#end - this.#to, "later message");
    const next = () => this.#load(Math.max(this.#from, this.#to + PAGE - MOST), this.#to + PAGE).catch(complain);
    return this.#kept.get("later", label, () => button("more", label, next));
  }

  /** @param {Message} message */
  #user(message) {
    return this.#kept.get(`user ${message.position}`, message.text.length, () => {
      const text = clipped(message.text, (shown) => h("div", { className: "said", dir: "auto" }, shown));
      const element = h("article", "user", text, ...attachments(message));
      element.dataset.position = `${message.position}`;
      return element;
    });
  }

  /**
   * @param {Message} reply
   * @param {import("./history.js").Turn | undefined} turn None for a turn of an earlier run, and in a workflow.
   * @param {Map<string | undefined, Message>} results By the ids of their calls.
   */
  #turn(reply, turn, results) {
    const { run, root, story } = this.#view;
    const { position } = reply;
    // A rewind gives a position to another reply.
    const version = [reply.text.length, reply.calls?.[0]?.id, turn?.number];
    // A fork would leave out a turn whose calls lack results.
    const isWhole = (reply.calls ?? []).every((_, index) => this.#messages.has(position + 1 + index));
    const canFork = turn !== undefined && isWhole && !run.parent && !("zeitlich.workspace" in run.metadata);
    const title = run.is_workflow ? (reply.calls?.length ? "Steps" : "Output") : "Earlier";
    const head = this.#kept.get(`head ${position}`, [version, turn?.toolMs, canFork], () =>
      h(
        "header",
        "",
        h("b", { title: reply.served_model ?? reply.model }, turn ? `Turn ${turn.number}` : title),
        turn && h("span", "meta", `${tokens(turn.usage)} · ${duration(turn.modelMs + turn.toolMs)}`),
        typeof reply.cost_usd === "number" && h("span", "meta", cost(reply.cost_usd)),
        canFork && button("fork", "Fork from this turn", () => this.#view.fork(turn.number)),
      ),
    );
    const waiting = root.pending.filter((item) => item.run_id === run.run_id);
    const calls = (reply.calls ?? []).map((call, index) => {
      // A workflow's results are in the order in which they came.
      const result = run.is_workflow ? results.get(call.id) : this.#messages.get(position + 1 + index);
      const at = run.is_workflow ? (result?.position ?? this.#end - 1) : position + 1 + index;
      const callee = story.callees.get(run.is_workflow ? call.id : at);
      const waits =
        run.status === "waiting_for_input" ||
        ["flow.sleep", "flow.signal"].includes(call.name) ||
        waiting.some((item) => (item.call_id ? item.call_id === call.id : item.tool === call.name));
      const unfinished = at >= this.#to ? "unknown" : waits ? "waiting_for_input" : run.status;
      const status = result ? (result.is_error ? "failed" : "completed") : unfinished;
      const known = callee ?? (result?.subagent && { id: result.subagent.run_id, agent: result.subagent.agent });
      const child = known ? { id: known.id, agent: known.agent } : undefined;
      const state = {
        status,
        child,
        step: run.is_workflow ? call.id : undefined,
        tookMs: result && story.took.get(at),
        progress: result ? undefined : this.#progress.get(call.id),
      };
      return this.#kept.get(`call ${position} ${index}`, [version, state], () =>
        callView(call, { ...state, result }, this.#opened),
      );
    });
    const element = this.#kept.get(`turn ${position}`, version, () => h("article", "turn"));
    element.dataset.position = `${position}`;
    arrange(element, [
      head,
      !!reply.thinking && this.#kept.get(`thought ${position}`, version, () => thought(reply.thinking ?? "")),
      reply.text.trim() !== "" &&
        this.#kept.get(`text ${position}`, version, () => (run.is_workflow ? output(reply.text) : prose(reply))),
      !!reply.citations?.length && this.#kept.get(`sources ${position}`, version, () => sources(reply)),
      ...calls,
    ]);
    return element;
  }
}

/** @param {string} text */
const unread = (text) =>
  h(
    "article",
    "user unread",
    h("div", { className: "said", dir: "auto" }, text),
    h("span", "meta", "Waiting for the agent to read it"),
  );

/** @param {string} json */
const output = (json) => clipped(json, (start) => h("pre", "output", visible(start)));

/** @param {string} text */
function thought(text) {
  const shown = clipped(text, (start) => h("div", "thinking", start));
  return h("details", "thought", h("summary", "", "Thinking"), shown);
}

/** @param {Message} reply */
function sources({ citations = [] }) {
  const pages = new Map(citations.map((it) => [it.url, it.title || it.url]));
  const items = [...pages].map(([href, title]) =>
    // The address is the service's word, and any other scheme could run a script.
    h("li", "", /^https?:\/\//i.test(href) ? h("a", { href, title: href, rel: "noreferrer" }, title) : title),
  );
  return h("ol", "sources", ...items);
}
