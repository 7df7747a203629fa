// A turn as plain data, which is stored as it stands, and how events change it.

/**
 * @typedef {object} Ref
 * @property {string} title
 * @property {string} url
 * @property {string} snippet
 * @property {string} [page]
 * @property {string} [heading]
 * @property {string} [date]
 * @property {string} [quote] The section's text, in a related ref.
 *
 * @typedef {{tool: string, args: Record<string, unknown>, ok: boolean, text?: string}} Step
 * @typedef {{text: string, refs: Ref[], sure: boolean}} Preview
 * @typedef {{q?: string, tool?: string, args?: object}} ChatRequest
 * @typedef {{session?: string, id: string, approve: boolean}} ConfirmRequest
 *
 * @typedef {object} Turn A question, a decision on a card or a notice, with its answer.
 * @property {string} [question] As it is shown.
 * @property {ChatRequest} [request] As it is sent.
 * @property {ConfirmRequest} [decision]
 * @property {string} [notice] The label of a message that the page posted.
 * @property {boolean} [pending]
 * @property {boolean} [isRetry] It replaces the turn before it, once it has something to show.
 * @property {string} [id]
 * @property {number} [queue]
 * @property {Step[]} steps
 * @property {Ref[]} toolRefs Everything that the tools found, whether or not the answer uses it.
 * @property {string[]} links The URLs in the tools' results.
 * @property {string[]} marks The phrases to highlight in a quote.
 * @property {Preview} [preview] The first search's quote, shown until the answer starts.
 * @property {string} text
 * @property {string} [heldBack] The end of the streamed text, which may be the list of choices.
 * @property {boolean} [approved] What the visitor pressed on this turn's card.
 * @property {string[]} [opened] The URLs of the related sections that the visitor opened.
 * @property {boolean} [helpful]
 * @property {string} [comment] Typed, and not yet sent.
 * @property {string} [error]
 * @property {number} [status] The HTTP status of an error.
 *
 * The rest are the fields of the `done` event.
 * @property {string} [kind]
 * @property {Ref[]} refs
 * @property {Ref[]} [related]
 * @property {boolean} [sure]
 * @property {boolean} [incomplete]
 * @property {boolean} [grounded]
 * @property {boolean} [changed]
 * @property {boolean} [unchanged]
 * @property {boolean} [handover]
 * @property {boolean} [sign_in]
 * @property {Card} [confirm]
 * @property {string} [outcome]
 * @property {Choice[]} [choices]
 * @property {Form} [form]
 * @property {string} [code]
 */

const SEARCH_TOOL = "kb_search";
const MAX_STEP_TEXT = 1000;
const DONE_FIELDS = [
  ...["kind", "related", "sure", "incomplete", "grounded", "changed", "unchanged", "handover"],
  ...["sign_in", "confirm", "outcome", "choices", "form", "code"],
];

/**
 * @param {Partial<Turn>} fields
 * @returns {Turn}
 */
function createTurn(fields) {
  return { steps: [], toolRefs: [], links: [], marks: [], text: "", refs: [], ...fields };
}

/**
 * @param {Turn} turn
 * @param {any} event
 */
function applyEvent(turn, event) {
  turn.queue = event.queue;
  if (event.type === "meta") turn.id = event.id;
  else if (event.type === "tool") applyStep(turn, event);
  else if (event.type === "delta") applyDelta(turn, event.text);
  else if (event.type === "done") applyDone(turn, event);
  else if (event.type === "error") failTurn(turn, event.err || say("failed"));
}

/**
 * @param {Turn} turn
 * @param {Step & {refs?: Ref[], quote?: string, marks?: string[], sure?: boolean}} event
 */
function applyStep(turn, event) {
  const { tool, args, ok, text = "", refs = [], quote = "", marks = [], sure = true } = event;
  // A search's text holds passages that the answer may not use, and a failure's is for the model.
  const result = tool === SEARCH_TOOL || ok === false ? "" : truncate(text, MAX_STEP_TEXT);
  turn.steps.push({ tool, args, ok, text: result });
  // A failed step repeats the model's own arguments, so its URLs are not the tool's.
  if (ok === false) return;
  turn.toolRefs.push(...refs);
  turn.links.push(...findUrls(`${text}\n${quote}`));
  turn.marks.push(...marks);
  // A later search does not replace words that someone may be reading.
  if (quote.trim()) turn.preview ??= { text: quote.trim(), refs, sure };
}

/**
 * Add streamed text. For clients with no buttons, the last delta ends with the choices as a
 * numbered list. So a list that one delta brings whole is held back until the next event.
 * @param {Turn} turn
 * @param {string} delta
 */
function applyDelta(turn, delta) {
  const text = turn.text + (turn.heldBack ?? "") + delta;
  const [body, ending] = splitLastParagraph(text);
  const isNewList = ending.startsWith("1. ") && delta.includes(ending);
  const isAlreadyShown = turn.preview?.text.endsWith(ending);
  turn.text = isNewList && !isAlreadyShown ? body : text;
  turn.heldBack = text.slice(turn.text.length);
}

/**
 * @param {Turn} turn
 * @param {any} done
 */
function applyDone(turn, done) {
  Object.assign(turn, Object.fromEntries(DONE_FIELDS.map((name) => [name, done[name]])));
  turn.text = withoutCardText(withoutChoiceList(done.text, done.choices), done.confirm);
  turn.refs = done.refs ?? [];
  turn.heldBack = undefined;
  turn.pending = false;
}

/**
 * The text before the list of choices, which the buttons replace.
 * @param {string} text
 * @param {Choice[]} choices
 */
function withoutChoiceList(text, choices = []) {
  const [body, ending] = splitLastParagraph(text);
  const list = choices.map(({ label }, index) => `${index + 1}. ${label}`).join("\n");
  return list && isSameText(ending, list) ? body : text;
}

/**
 * The text without its copy of the card, which runs from the card's sentence to the paragraph's end.
 * @param {string} text
 * @param {Card} [card]
 */
function withoutCardText(text, card) {
  const sentence = collapseSpaces(card?.summary ?? "").replace(/[.。]+$/, "");
  const paragraphs = text.split("\n\n");
  // The search goes backwards, since an earlier card's outcome may hold the same sentence.
  for (let index = paragraphs.length - 1; sentence && index >= 0; index--) {
    if (!paragraphs[index].includes(sentence)) continue;
    paragraphs[index] = paragraphs[index].split(sentence)[0].trim();
    break;
  }
  return paragraphs.join("\n\n").trim();
}

/**
 * End a turn that was stopped or cut off. A quote that is on screen is an answer by itself.
 * @param {Turn} turn
 * @param {"stopped" | "cut" | "unreachable"} reason
 */
function interruptTurn(turn, reason) {
  const { text, preview } = turn;
  if (text || !preview) return failTurn(turn, say(reason));
  applyDone(turn, { ...previewAnswer(preview), kind: "quoted", sure: preview.sure });
}

/**
 * End a turn with an error. A confirmed action may still have run, unless the service rejected it.
 * @param {Turn} turn
 * @param {string} message
 */
function failTurn(turn, message) {
  turn.error = turn.decision && !wasRejected(turn) ? say("unknown") : message;
  turn.pending = false;
}

/**
 * Whether the service answered with a 4xx status, and so did nothing.
 * @param {Turn} turn
 */
function wasRejected({ status }) {
  return !!status && status < 500;
}
