// The buttons under a finished turn.

/**
 * @param {Turn} turn
 * @param {Conversation} conversation
 * @param {boolean} isLast
 */
function controls(turn, conversation, isLast) {
  const retry = () => conversation.retry(turn);
  // Any tool but the search may have changed something, which asking again would repeat.
  const searched = turn.steps.every(({ tool }) => tool === "kb_search");
  const harmless = searched && !turn.changed && !turn.outcome;
  if (turn.error) {
    // Sent again unchanged, a malformed, oversized or expired request fares no better.
    const hopeless = [400, 404, 409, 410, 413].includes(turn.status ?? 0);
    // The owner's words alone change reminders and memory, and the news of it may have been lost.
    const safe = wasRefused(turn) || (harmless && conversation.visitor !== "owner");
    const repeatable = isLast && !hopeless && ((turn.question && safe) || turn.decision);
    return [repeatable && button({ class: "chip" }, retry, say("retry"))];
  }
  if (!turn.question || turn.kind === "confirm" || turn.kind === "clarify") return [];
  return [
    copyButton(say("copy"), turn.code ?? turn.text),
    isLast && turn.steps.length > 0 && harmless && iconButton("retry", say("retry"), retry),
    ...(meta.features?.includes("feedback") ? rating(turn, conversation) : []),
  ];
}

/**
 * A rating counts at once. A comment may follow, and goes with the rating again.
 * @param {Turn} turn
 * @param {Conversation} conversation
 */
function rating(turn, conversation) {
  const field = el("input", {
    "aria-label": say("comment"),
    placeholder: say("comment"),
    maxlength: 1000,
    value: turn.comment,
    dir: "auto",
    onkeydown: onEnter(sendComment),
    oninput() {
      turn.comment = field.value;
      conversation.save();
    },
  });
  const form = el(
    "div",
    { class: "comment", hidden: turn.comment === undefined ? "" : null },
    field,
    iconButton("send", say("send_comment"), sendComment),
  );
  const outcome = el("small");
  const up = iconButton("up", say("helpful"), () => send(true, ""));
  const down = iconButton("down", say("unhelpful"), () => send(false, ""));

  function showChoice() {
    up.setAttribute("aria-pressed", String(turn.helpful === true));
    down.setAttribute("aria-pressed", String(turn.helpful === false));
  }

  function sendComment() {
    if (field.value.trim()) send(!!turn.helpful, field.value.trim());
  }

  /**
   * @param {boolean} helpful
   * @param {string} comment
   */
  async function send(helpful, comment) {
    try {
      await conversation.rate(turn, helpful, comment);
      outcome.textContent = say("thanks");
      showChoice();
      if (comment) (helpful ? up : down).focus();
      form.hidden = !!comment;
      form.scrollIntoView({ block: "nearest" });
    } catch {
      outcome.textContent = say("unsent");
    }
    announce(outcome.textContent);
  }

  showChoice();
  return [up, down, outcome, form];
}
