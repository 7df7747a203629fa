// The buttons with which a visitor picks a tool or an item, signs in, or asks for a person.

/** @typedef {{label: string, value?: string, tool?: string, args?: object}} Choice */

/**
 * The choices that a turn still offers. A tool call means the same at any time, but a value is a
 * reply to this turn only.
 * @param {Turn} turn
 * @param {boolean} isLatest
 */
function availableChoices(turn, isLatest) {
  const choices = turn.choices ?? [];
  // The buttons beneath a card only vary that card, so they end with it.
  if (!isLatest) return turn.confirm ? [] : choices.filter(({ tool }) => tool);
  if (!offersHandover(turn) || choices.some(({ tool }) => tool === "handover")) return choices;
  return [...choices, { label: say("handover"), tool: "handover" }];
}

/** @param {Turn} turn */
function offersHandover({ handover, kind, sure }) {
  const isUnanswered = kind === "declined" || sure === false;
  return handover || (isUnanswered && meta.tools?.some(({ name }) => name === "handover"));
}

/**
 * @param {Choice} choice
 * @param {Conversation} conversation
 */
function renderChoice({ label, value, tool, args = {} }, conversation) {
  function choose() {
    // A new request would cut off the outcome of the action that is running.
    if (conversation.running?.turn.decision) return;
    conversation.ask(label, tool ? { tool, args } : { q: value });
  }

  return button({ class: "chip", dir: "auto" }, choose, label);
}

/** A link to the site's sign-in page, if `data-sign-in` names it. */
function renderSignIn() {
  return options.signIn && el("a", { class: "chip", href: options.signIn }, say("sign_in"));
}
