// The buttons under a finished turn: copy, try again, and feedback.

/** Statuses of a malformed, oversized or expired request, which would fail again if repeated. */
const PERMANENT_ERRORS = [400, 404, 409, 410, 413];

/**
 * @param {Turn} turn
 * @param {Conversation} conversation
 * @param {boolean} isLast
 */
function renderControls(turn, conversation, isLast) {
  const retry = () => conversation.retry(turn);
  if (turn.error) {
    const canRetry = isLast && canRetryError(turn, conversation.visitor === "owner");
    return [canRetry && button({ class: "chip" }, retry, say("retry"))];
  }
  if (!turn.question || turn.kind === "confirm" || turn.kind === "clarify") return [];
  const canRetry = isLast && turn.steps.length > 0 && onlySearched(turn);
  return [
    copyButton(say("copy"), turn.code ?? turn.text),
    canRetry && iconButton("retry", say("retry"), retry),
    ...(isFeedbackOn() ? renderRating(turn, conversation) : []),
  ];
}

/**
 * Any tool but the search may have changed something, which asking again would repeat.
 * @param {Turn} turn
 */
function onlySearched({ steps, changed, outcome }) {
  return steps.every(({ tool }) => tool === SEARCH_TOOL) && !changed && !outcome;
}

/**
 * @param {Turn} turn
 * @param {boolean} isOwner
 */
function canRetryError(turn, isOwner) {
  if (PERMANENT_ERRORS.includes(turn.status ?? 0)) return false;
  // The service runs a card's action once, however often it is confirmed.
  if (turn.decision) return true;
  if (!turn.question) return false;
  // The owner's message may have set a reminder, with no card, before the connection broke.
  return wasRejected(turn) || (onlySearched(turn) && !isOwner);
}

/**
 * Thumbs up and down, which are sent at once. A comment may follow, and is sent with the rating.
 * @param {Turn} turn
 * @param {Conversation} conversation
 */
function renderRating(turn, conversation) {
  const commentField = el("input", {
    "aria-label": say("comment"),
    placeholder: say("comment"),
    maxlength: 1000,
    value: turn.comment,
    dir: "auto",
    onkeydown: onEnter(sendComment),
    oninput() {
      turn.comment = commentField.value;
      conversation.save();
    },
  });
  const commentBox = el(
    "div",
    { class: "comment", hidden: turn.comment === undefined ? "" : null },
    commentField,
    iconButton("send", say("send_comment"), sendComment),
  );
  const status = el("small");
  const up = iconButton("up", say("helpful"), () => send(true, ""));
  const down = iconButton("down", say("unhelpful"), () => send(false, ""));

  function showRating() {
    up.setAttribute("aria-pressed", String(turn.helpful === true));
    down.setAttribute("aria-pressed", String(turn.helpful === false));
  }

  function sendComment() {
    const comment = commentField.value.trim();
    if (comment) send(!!turn.helpful, comment);
  }

  /**
   * @param {boolean} helpful
   * @param {string} comment
   */
  async function send(helpful, comment) {
    try {
      await conversation.rate(turn, helpful, comment);
      status.textContent = say("thanks");
      showRating();
      if (comment) (helpful ? up : down).focus();
      commentBox.hidden = !!comment;
      commentBox.scrollIntoView({ block: "nearest" });
    } catch {
      status.textContent = say("unsent");
    }
    announce(status.textContent);
  }

  showRating();
  return [up, down, status, commentBox];
}
