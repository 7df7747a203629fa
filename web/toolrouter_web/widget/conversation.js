// The conversation as plain data, which is stored as it stands and drawn by turn.js.

/**
 * @typedef {{title: string, url: string, snippet: string, heading?: string, date?: string}} Ref
 * @typedef {{tool: string, args: Record<string, unknown>, ok: boolean}} Step
 * @typedef {{description?: string, summary?: string, labels?: Record<string, string>}} Wording
 * @typedef {{id: string, tool: string, args: Record<string, unknown>, expires?: number} & Wording} Action
 * @typedef {{q?: string, tool?: string, args?: object}} Asking
 * @typedef {{session?: string, id: string, approve: boolean}} Decision
 *
 * @typedef {object} Turn A question, a decision or a notice, and what came of it.
 * @property {string} [question] As it is shown.
 * @property {Asking} [request] As it is sent.
 * @property {Decision} [decision]
 * @property {string} [notice] The label of a message that the page posted.
 * @property {boolean} [pending]
 * @property {boolean} [again] A new try at the turn before it, which stays until this has words.
 * @property {string} [id]
 * @property {number} [queue]
 * @property {Step[]} steps
 * @property {Ref[]} refs
 * @property {string[]} links Addresses that the tools gave.
 * @property {Quote[]} [quotes]
 * @property {string} text
 * @property {boolean} [sure]
 * @property {Ref[]} [related]
 * @property {string} [kind]
 * @property {boolean} [incomplete]
 * @property {boolean} [grounded]
 * @property {boolean} [handover]
 * @property {Action} [confirm]
 * @property {boolean} [approved]
 * @property {boolean} [changed] The answer changed something.
 * @property {string} [outcome]
 * @property {Choice[]} [choices]
 * @property {Form} [form]
 * @property {string} [code]
 * @property {boolean} [helpful]
 * @property {string} [comment] Typed, and not yet sent.
 * @property {string} [error]
 * @property {number} [status] The HTTP status of a refusal.
 */

const KEPT_TURNS = 50;
const ANSWER_FIELDS = [
  ...["text", "refs", "kind", "sure", "related", "incomplete", "grounded", "handover"],
  ...["confirm", "outcome", "changed", "choices", "form", "code"],
];

class Conversation {
  /** @type {Turn[]} */
  turns = [];
  /** @type {string | undefined} */
  session;
  /** @type {{turn: Turn, control: AbortController} | undefined} */
  running;
  visitor = "";
  /** @type {Record<string, string>} The state of each card, as the service last told it. */
  cards = {};
  cardTimer = 0;
  /** Typed, and not yet asked. */
  draft = "";

  /**
   * @param {(changed?: Turn) => void} onChange
   * @param {() => void} onCards
   */
  constructor(onChange, onCards) {
    this.onChange = onChange;
    this.onCards = onCards;
  }

  /** Take up what the present visitor said on earlier pages. Each has a record of their own. */
  load() {
    const erased = recall(this.visitor) === null;
    this.stop("cut");
    if (erased) remember(this.visitor, null);
    if (this.visitor !== visitor()) forgetMeta();
    this.visitor = visitor();
    const stored = recall(this.visitor);
    this.session = stored?.session;
    this.turns = stored?.turns ?? [];
    this.draft = stored?.draft ?? "";
    this.cards = stored?.cards ?? {};
    for (const turn of this.turns) if (turn.pending) interrupt(turn, "cut");
    this.onChange();
    this.checkCards();
  }

  /** Make sure that the conversation is the present visitor's. */
  async identify() {
    await renewToken();
    if (this.visitor !== visitor()) this.load();
  }

  save() {
    const { session, draft, cards } = this;
    remember(this.visitor, { session, draft, cards, turns: this.turns.slice(-KEPT_TURNS) });
  }

  reset() {
    this.stop();
    this.session = undefined;
    this.turns = [];
    this.save();
    this.onChange();
  }

  /** @param {Partial<Turn>} fields */
  add(fields) {
    const turn = { steps: [], refs: [], links: [], text: "", ...fields };
    this.turns.push(turn);
    this.save();
    this.onChange(turn);
    return turn;
  }

  /**
   * @param {string} question
   * @param {Asking} request
   */
  async ask(question, request = { q: question }, again = false) {
    await this.identify();
    const body = { ...request, session: this.session, page: currentPage() };
    await this.run({ question, request, again }, "chat", body);
  }

  /**
   * What became of a turn's card. Of two turns with the same card, only the later shows it.
   * @param {Turn} turn
   */
  cardState(turn) {
    const id = turn.confirm?.id;
    if (!id || this.turns.filter(({ confirm }) => confirm?.id === id).at(-1) !== turn) return "";
    const state = this.cards[id] ?? "waiting";
    if (turn.approved === false && ["waiting", "refused"].includes(state)) return "declined";
    return turn.approved && state === "waiting" ? "approved" : state;
  }

  /** @param {Record<string, string>} states The service no longer lists a card that expired. */
  takeCards(states) {
    for (const { confirm } of this.turns) {
      const unsettled = confirm && (this.cards[confirm.id] ?? "waiting") === "waiting";
      if (confirm && (unsettled || states[confirm.id])) {
        this.cards[confirm.id] = states[confirm.id] ?? "expired";
      }
    }
    const { expires } =
      this.turns.find((turn) => this.cardState(turn) === "waiting")?.confirm ?? {};
    clearTimeout(this.cardTimer);
    if (!expires) return;
    // The service is asked then, since this device's clock may be wrong.
    const wait = Math.min(Math.max(expires * 1000 - Date.now(), 30_000), 3_600_000);
    this.cardTimer = setTimeout(() => this.checkCards(), wait);
  }

  /** Another tab, or time, may have settled a card that looks open here. */
  async checkCards() {
    const { session, turns } = this;
    const last = turns.at(-1);
    const open = turns.some((turn) => ["waiting", "approved"].includes(this.cardState(turn)));
    if (!open || this.running) return;
    try {
      const { cards } = await (
        await post("cards", { session }, AbortSignal.timeout(15_000))
      ).json();
      if (this.turns.at(-1) !== last) return;
      this.takeCards(cards);
      this.save();
      this.onCards();
    } catch {
      // The card stays as it is, and the service judges any click on it.
    }
  }

  /**
   * The choice is stored before it is sent, so a reload cannot offer it again.
   * @param {Turn} turn
   * @param {boolean} approve
   */
  async decide(turn, approve) {
    await this.identify();
    if (!turn.confirm || this.cardState(turn) !== "waiting") return;
    turn.approved = approve;
    const decision = { session: this.session, id: turn.confirm.id, approve };
    await this.run({ decision }, "confirm", decision);
    await this.checkCards();
  }

  /** @param {Turn} turn The last one, which the new attempt replaces. */
  async retry(turn) {
    const { question, decision } = turn;
    await this.identify();
    if (!this.turns.includes(turn)) return;
    if (turn.error) this.turns.pop();
    if (question) await this.ask(question, turn.request, turn.again || !turn.error);
    else if (decision) await this.run({ decision }, "confirm", decision);
  }

  /**
   * @param {Turn} turn
   * @param {boolean} helpful
   * @param {string} comment
   */
  async rate(turn, helpful, comment) {
    await renewToken();
    await post("feedback", { id: turn.id, helpful, comment }, AbortSignal.timeout(15_000));
    turn.helpful = helpful;
    turn.comment = comment ? undefined : (turn.comment ?? "");
    this.save();
  }

  /** @param {"stopped" | "cut"} why */
  stop(why = "stopped") {
    if (!this.running) return;
    interrupt(this.running.turn, why);
    this.finish();
  }

  /**
   * @param {Partial<Turn>} fields
   * @param {string} route
   * @param {object} body
   */
  async run(fields, route, body) {
    this.stop();
    const control = new AbortController();
    const turn = this.add({ ...fields, pending: true });
    this.running = { turn, control };
    try {
      for await (const event of events(route, body, control)) {
        if (!turn.pending) break;
        if (event.type === "meta") this.session = event.session;
        apply(turn, event);
        if (event.cards) this.takeCards(event.cards);
        if (turn.again && (turn.text || turn.quotes)) {
          this.turns.splice(this.turns.indexOf(turn) - 1, 1);
          turn.again = false;
        }
        if (!turn.pending) break;
        if (event.type !== "delta") this.save();
        this.onChange(turn);
      }
    } catch (error) {
      if (turn.pending && error instanceof Refusal) {
        turn.status = error.status;
        breakOff(turn, error.message);
      } else if (turn.pending && !turn.id) {
        // A browser does not tell a script whether the service is down or refused its origin.
        console.warn(`toolrouter: is ${SERVICE} running, with ${location.origin} in \`origins\`?`);
      }
    }
    if (turn.pending) interrupt(turn, turn.id ? "cut" : "unreachable");
    if (this.running?.turn === turn) this.finish();
    // Renewing a refused token may have shown that someone else is here now.
    if (this.visitor === visitor()) return;
    this.load();
    this.add({ error: say("changed") });
  }

  finish() {
    const { turn, control } = this.running ?? {};
    this.running = undefined;
    control?.abort();
    this.save();
    this.onChange(turn);
  }
}

/**
 * @param {Turn} turn
 * @param {any} event
 */
function apply(turn, event) {
  turn.queue = event.queue;
  if (event.type === "meta") turn.id = event.id;
  else if (event.type === "delta") turn.text += event.text;
  else if (event.type === "error") breakOff(turn, event.err || say("failed"));
  else if (event.type === "tool") {
    const { tool, args, ok, text, refs = [], quote, marks = [], sure = true } = event;
    turn.steps.push({ tool, args, ok });
    // A failed step repeats the model's own arguments, so its addresses are not the tool's.
    if (ok === false) return;
    turn.refs.push(...refs);
    turn.links.push(...refs.map((/** @type {Ref} */ ref) => ref.url));
    turn.links.push(...addressesIn(`${text ?? ""}\n${quote ?? ""}`));
    if (quote?.trim()) (turn.quotes ??= []).push({ text: quote.trim(), marks, sure });
  } else if (event.type === "done") {
    Object.assign(turn, Object.fromEntries(ANSWER_FIELDS.map((name) => [name, event[name]])));
    turn.refs ??= [];
    turn.pending = false;
  }
}

/** @param {Turn} turn */
const wasRefused = ({ status }) => !!status && status < 500;

/**
 * End a turn early. The site's own words, once they have come, are an answer by themselves.
 * @param {Turn} turn
 * @param {string} why The key of a sentence.
 */
function interrupt(turn, why) {
  const [quote] = turn.quotes ?? [];
  if (!quote || layOut(turn).above) return breakOff(turn, say(why));
  Object.assign(turn, { text: quote.text, sure: quote.sure, kind: "quoted", pending: false });
}

/**
 * End a turn without an answer. An action may have run all the same, unless the service refused it.
 * @param {Turn} turn
 * @param {string} sentence
 */
function breakOff(turn, sentence) {
  turn.error = turn.decision && !wasRefused(turn) ? say("unknown") : sentence;
  turn.pending = false;
}
