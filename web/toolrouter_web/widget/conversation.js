// The conversation: its turns, its cards' states, and the requests that change them.

/**
 * @typedef {object} ConversationListener
 * @property {() => void} onReset All turns were replaced.
 * @property {(turn: Turn) => void} onTurnStart
 * @property {(turn: Turn) => void} onTurnProgress
 * @property {(turn: Turn) => void} onTurnEnd
 * @property {() => void} onCardsChange
 */

const MAX_STORED_TURNS = 50;

class Conversation {
  /** @type {Turn[]} */
  turns = [];
  /** @type {string | undefined} */
  session;
  /** @type {{turn: Turn, controller: AbortController} | undefined} */
  running;
  /** The `visitorKey` of the visitor whose turns these are. */
  visitor = "";
  /** @type {Record<string, string>} The state of each card, as the service last reported it. */
  cards = {};
  cardTimer = 0;
  /** Typed, and not yet asked. */
  draft = "";

  /** @param {ConversationListener} listener */
  constructor(listener) {
    this.listener = listener;
  }

  /** Load the current visitor's turns from earlier pages. */
  load() {
    // Stopping saves, which must not bring back a conversation that signing out erased.
    const wasErased = readStored(this.visitor) === null;
    this.stop("cut");
    if (wasErased) writeStored(this.visitor, null);

    if (this.visitor !== visitorKey()) clearMeta();
    this.visitor = visitorKey();
    const stored = readStored(this.visitor);
    this.session = stored?.session;
    this.turns = stored?.turns.map(createTurn) ?? [];
    this.draft = stored?.draft ?? "";
    this.cards = stored?.cards ?? {};
    for (const turn of this.turns) {
      if (turn.pending) interruptTurn(turn, "cut");
    }
    this.listener.onReset();
    this.refreshCards();
  }

  /** Switch to the current visitor's conversation, if the visitor has changed. */
  async syncVisitor() {
    await renewToken();
    if (this.visitor !== visitorKey()) this.load();
  }

  save() {
    const { session, draft, cards } = this;
    const turns = this.turns.slice(-MAX_STORED_TURNS);
    writeStored(this.visitor, { session, draft, cards, turns });
  }

  reset() {
    this.stop();
    this.session = undefined;
    this.turns = [];
    this.save();
    this.listener.onReset();
  }

  /** @param {Partial<Turn>} fields */
  addTurn(fields) {
    const turn = createTurn(fields);
    this.turns.push(turn);
    this.save();
    this.listener.onTurnStart(turn);
    if (!turn.pending) this.listener.onTurnEnd(turn);
    return turn;
  }

  /**
   * @param {string} question What is shown as the visitor's message.
   * @param {ChatRequest} request What is sent.
   */
  async ask(question, request = { q: question }, isRetry = false) {
    await this.syncVisitor();
    const body = { ...request, session: this.session, page: currentPage() };
    await this.run({ question, request, isRetry }, "chat", body);
  }

  /**
   * Confirm or decline a turn's card. The decision is stored first, so a reload cannot repeat it.
   * @param {Turn} turn
   * @param {boolean} approve
   */
  async decide(turn, approve) {
    await this.syncVisitor();
    if (!turn.confirm || this.cardState(turn) !== "waiting") return;
    turn.approved = approve;
    const decision = { session: this.session, id: turn.confirm.id, approve };
    await this.run({ decision }, "confirm", decision);
  }

  /** @param {Turn} turn The last one, which the new attempt replaces. */
  async retry(turn) {
    await this.syncVisitor();
    if (!this.turns.includes(turn)) return;
    // An error goes at once. An answer stays until there is a new one.
    if (turn.error) this.turns.pop();
    if (turn.question) await this.ask(turn.question, turn.request, turn.isRetry || !turn.error);
    else if (turn.decision) await this.run({ decision: turn.decision }, "confirm", turn.decision);
  }

  /**
   * @param {Turn} turn
   * @param {boolean} helpful
   * @param {string} comment
   */
  async rate(turn, helpful, comment) {
    await renewToken();
    await post("feedback", { id: turn.id, helpful, comment });
    turn.helpful = helpful;
    turn.comment = comment ? undefined : (turn.comment ?? "");
    this.save();
  }

  /**
   * Tell the service, once, that the visitor opened a related section.
   * @param {Turn} turn
   * @param {string} url
   */
  async reportOpened(turn, url) {
    await loadMeta();
    if (!isFeedbackOn() || turn.opened?.includes(url)) return;
    turn.opened = [...(turn.opened ?? []), url];
    this.save();
    await renewToken();
    // The visitor did not ask for this request, so they are not told if it fails.
    await post("feedback", { id: turn.id, opened: url }).catch(() => {});
  }

  /**
   * The state of a turn's card, or "". Of two turns with the same card, only the later shows it.
   * @param {Turn} turn
   */
  cardState(turn) {
    const id = turn.confirm?.id;
    if (!id) return "";
    const turnsWithCard = this.turns.filter(({ confirm }) => confirm?.id === id);
    if (turnsWithCard.at(-1) !== turn) return "";
    const state = this.cards[id] ?? "waiting";
    if (turn.approved === false && ["waiting", "refused"].includes(state)) return "declined";
    return turn.approved && state === "waiting" ? "approved" : state;
  }

  /** @param {Record<string, string>} states By card id. The service leaves out expired cards. */
  setCardStates(states) {
    for (const { confirm } of this.turns) {
      if (!confirm) continue;
      const knownState = this.cards[confirm.id] ?? "waiting";
      const stateIfMissing = knownState === "waiting" ? "expired" : knownState;
      this.cards[confirm.id] = states[confirm.id] ?? stateIfMissing;
    }
    clearTimeout(this.cardTimer);
    const openCard = this.turns.find((turn) => this.cardState(turn) === "waiting")?.confirm;
    if (!openCard?.expires) return;
    // This device's clock may be wrong, so the service is asked whether the card has expired.
    const delay = Math.min(Math.max(openCard.expires * 1000 - Date.now(), 30_000), 3_600_000);
    this.cardTimer = setTimeout(() => this.refreshCards(), delay);
  }

  /** Ask for the cards' states. Another tab, or time, may have closed one that looks open here. */
  async refreshCards() {
    const states = this.turns.map((turn) => this.cardState(turn));
    const hasOpenCard = states.includes("waiting") || states.includes("approved");
    if (!hasOpenCard || this.running) return;
    const lastTurn = this.turns.at(-1);
    try {
      const response = await post("cards", { session: this.session });
      const { cards } = await response.json();
      if (this.turns.at(-1) !== lastTurn) return;
      this.setCardStates(cards);
      this.save();
      this.listener.onCardsChange();
    } catch {
      // The card stays as it is, and the service checks any click on it.
    }
  }

  /** @param {"stopped" | "cut"} reason */
  stop(reason = "stopped") {
    if (!this.running) return;
    const { turn } = this.running;
    interruptTurn(turn, reason);
    this.finish(turn);
  }

  /**
   * Add a turn, and stream its answer from a route.
   * @param {Partial<Turn>} fields
   * @param {string} route
   * @param {object} body
   */
  async run(fields, route, body) {
    this.stop();
    const controller = new AbortController();
    const turn = this.addTurn({ ...fields, pending: true });
    this.running = { turn, controller };
    let gotCardStates = false;
    try {
      for await (const event of streamEvents(route, body, controller)) {
        if (!turn.pending) break;
        gotCardStates ||= !!event.cards;
        this.handleEvent(turn, event);
        if (!turn.pending) break;
      }
    } catch (error) {
      if (turn.pending) this.handleError(turn, error);
    }
    if (turn.pending) interruptTurn(turn, turn.id ? "cut" : "unreachable");
    this.finish(turn);

    // Renewing a refused token may have shown that someone else is signed in now.
    if (this.visitor !== visitorKey()) {
      this.load();
      this.addTurn({ error: say("changed") });
    } else if (!gotCardStates) {
      // Even a turn that broke off may have withdrawn or confirmed a card.
      await this.refreshCards();
    }
  }

  /**
   * @param {Turn} turn
   * @param {any} event
   */
  handleEvent(turn, event) {
    if (event.type === "meta") this.session = event.session;
    applyEvent(turn, event);
    if (event.cards) this.setCardStates(event.cards);
    if (turn.isRetry && (turn.text || turn.preview || turn.kind)) {
      this.turns.splice(this.turns.indexOf(turn) - 1, 1);
      turn.isRetry = false;
    }
    if (!turn.pending) return;
    if (event.type !== "delta") this.save();
    this.listener.onTurnProgress(turn);
  }

  /**
   * @param {Turn} turn
   * @param {unknown} error
   */
  handleError(turn, error) {
    if (error instanceof ServiceError) {
      turn.status = error.status;
      failTurn(turn, error.message);
    } else if (!turn.id) {
      // A browser does not tell a script whether the service is down or refused its origin.
      console.warn(
        `toolrouter: is ${SERVICE_URL} running, with ${location.origin} in \`origins\`?`,
      );
    }
  }

  /** @param {Turn} turn */
  finish(turn) {
    if (this.running?.turn !== turn) return;
    this.running.controller.abort();
    this.running = undefined;
    this.save();
    this.listener.onTurnEnd(turn);
  }
}
