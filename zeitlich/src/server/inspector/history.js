// What a root's timeline says of each run below it, and of their sandboxes.

import { inputOf } from "./format.js";

/**
 * @typedef {{number: number, position: number, usage: import("./api.js").Usage, modelMs: number, toolMs: number, until: number}} Turn
 * @typedef {{change: string, at: string, times: number, agent: string}} Happening
 * @typedef {{id: string, provider: string, happenings: Happening[]}} Sandbox
 */

export class Story {
  status = "running";
  /** The turns that stand. @type {Turn[]} */
  turns = [];
  /** Like `tokens`, with the turns that were rejected or empty. */
  replies = 0;
  tokens = 0;
  /** How long the call took whose result is at a position. @type {Map<number, number>} */
  took = new Map();
  /** The child that works on the result at a position, or on a workflow's step. @type {Map<number | string, Story>} */
  callees = new Map();
  /** Also those of rewound turns. @type {Set<Story>} */
  children = new Set();
  /** What happened before the message at a position. @type {Map<number, Set<string>>} */
  notes = new Map();
  /** Behind its last message. */
  end = 0;

  /**
   * @param {string} id
   * @param {string} agent
   */
  constructor(id, agent) {
    this.id = id;
    this.agent = agent;
  }

  /** @param {string} note */
  remark(note) {
    this.notes.set(this.end, (this.notes.get(this.end) ?? new Set()).add(note));
  }
}

export class History {
  /** The id of the last entry. */
  last = 0;
  /** @type {Map<string, Story>} */
  #stories = new Map();
  /** @type {Map<string, Sandbox>} */
  sandboxes = new Map();

  /**
   * @param {string} run
   * @param {string} agent
   */
  of(run, agent = "") {
    const story = this.#stories.get(run) ?? new Story(run, agent);
    this.#stories.set(run, story);
    return story;
  }

  /** @param {import("./api.js").Entry} entry */
  add(entry) {
    const [story, at] = [this.of(entry.run_id), Date.parse(entry.at)];
    this.last = entry.id;
    story.status = entry.type === "stopped" ? entry.exit_reason : "running";
    switch (entry.type) {
      case "user":
      case "steps":
        story.end = entry.position + 1;
        break;
      case "reply":
        story.replies = entry.turn;
        story.tokens += inputOf(entry.usage) + entry.usage.output_tokens;
        if (entry.position === null) break;
        story.turns.push({
          number: entry.turn,
          position: entry.position,
          usage: entry.usage,
          modelMs: entry.took_ms,
          toolMs: 0,
          until: at,
        });
        story.end = entry.position + 1;
        break;
      case "result": {
        const turn = story.turns.at(-1);
        // Calls that ran side by side count once.
        if (turn) [turn.toolMs, turn.until] = [turn.toolMs + Math.max(0, Math.min(entry.took_ms, at - turn.until)), at];
        story.took.set(entry.position, entry.took_ms);
        story.end = Math.max(story.end, entry.position + 1);
        break;
      }
      case "rewound":
        story.turns = story.turns.filter((turn) => turn.position < entry.position);
        for (const position of story.callees.keys())
          if (Number(position) >= entry.position) story.callees.delete(position);
        story.end = entry.position;
        story.remark("A tool rejected a turn here, and the model was asked again");
        break;
      case "compacted":
        story.remark("From here on the model reads a summary of the older messages");
        break;
      case "subagent": {
        const child = this.of(entry.child_run_id, entry.agent);
        story.callees.set(entry.step ?? entry.position, child);
        story.children.add(child);
        break;
      }
      case "sandbox":
        this.#happened(entry, story.agent);
    }
  }

  /**
   * @param {import("./api.js").Entry & {type: "sandbox"}} entry
   * @param {string} agent
   */
  #happened({ provider, sandbox_id: id, change, at }, agent) {
    const key = `${provider} ${id}`;
    const sandbox = this.sandboxes.get(key) ?? { id, provider, happenings: [] };
    this.sandboxes.set(key, sandbox);
    // Checkpoints come and go at every turn, and would bury the rest.
    const isRoutine = (/** @type {string} */ it) => it === "checkpointed" || it === "snapshot_deleted";
    const recent = sandbox.happenings.slice(sandbox.happenings.findLastIndex((it) => !isRoutine(it.change)) + 1);
    const same = recent.find((it) => it.change === change);
    if (same) [same.times, same.at] = [same.times + 1, at];
    else sandbox.happenings.push({ change, at, times: 1, agent });
  }
}
