// Tools: what they are called, and the card on which a visitor confirms one.

/** @param {string} name */
const spaced = (name) => name.replace(/[_-]+/g, " ");

/** @param {string} name */
const toolName = (name) =>
  SENTENCES[`tool_names.${name}`] ?? spaced(name).replace(/^./, (first) => first.toUpperCase());

/** @param {string} name */
const argumentName = (name) => SENTENCES[`argument_names.${name}`] ?? spaced(name);

/** @param {unknown} value */
const plain = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * The action exactly as it will run: nothing is shortened or read as Markdown.
 * @param {Turn} turn
 * @param {Conversation} conversation
 */
function actionCard(turn, conversation) {
  const state = conversation.cardState(turn);
  if (!turn.confirm || !state) return [];
  const { tool, args, description, summary, labels } = turn.confirm;
  const rows = Object.entries(args ?? {}).flatMap(([name, value]) => [
    el("dt", {}, labels?.[name] ?? argumentName(name)),
    el("dd", {}, plain(value)),
  ]);
  const choices = el(
    "div",
    { class: "row" },
    button({ class: "chip primary" }, () => conversation.decide(turn, true), say("approve")),
    button({ class: "chip" }, () => conversation.decide(turn, false), say("refuse")),
  );
  return [
    el("b", {}, description?.replace(/[.。]$/, "") || toolName(tool)),
    summary && el("p", {}, summary),
    rows.length > 0 && el("dl", {}, ...rows),
    state === "waiting" ? choices : el("small", {}, say(`card_${state}`)),
  ];
}
