// The card on which a visitor confirms or declines an action.

/**
 * @typedef {object} Card
 * @property {string} id
 * @property {string} tool
 * @property {Record<string, unknown>} args
 * @property {string} [summary] The action as a sentence.
 * @property {string} [description]
 * @property {Record<string, string>} [labels] By argument name.
 * @property {Record<string, string>} [details] By argument name, the text to show for its value.
 * @property {number} [expires]
 */

/**
 * The action's sentence and every argument. Nothing is shortened or read as Markdown.
 * @param {Card} card
 * @param {string} state
 * @param {boolean} isBusy A later message is being answered, which may withdraw this card.
 * @param {(approve: boolean) => unknown} decide
 */
function renderCard(card, state, isBusy, decide) {
  /** @type {[string, string][]} */
  const rows = Object.entries(card.args ?? {}).map(([name, value]) => [
    card.labels?.[name] ?? argumentLabel(name),
    card.details?.[name] ?? formatValue(value),
  ]);
  const disabled = isBusy ? "" : null;
  const buttons = el(
    "div",
    { class: "buttons" },
    button({ class: "chip primary", disabled }, () => decide(true), say("approve")),
    button({ class: "chip", disabled }, () => decide(false), say("refuse")),
  );
  return [
    el("p", {}, el("b", {}, card.summary || card.description || toolLabel(card.tool))),
    rows.length > 0 && descriptionList(rows),
    state === "waiting" ? buttons : el("small", {}, say(`card_${state}`)),
  ];
}
