// The scrolling list of turns.

const SCROLL_MARGIN = 12; // Pixels.

/**
 * @param {Conversation} conversation
 * @param {Child[]} intro What stands above the first turn.
 */
function logView(conversation, ...intro) {
  /** @type {Map<Turn, ReturnType<typeof turnView>>} */
  const views = new Map();
  /** @type {Turn | undefined} The turn that is kept in view, until the visitor scrolls or clicks. */
  let followedTurn;
  const element = el(
    "div",
    { class: "log", role: "group", "aria-label": say("conversation"), tabindex: 0 },
    ...intro,
  );
  for (const type of ["wheel", "touchmove", "pointerdown", "keydown"]) {
    element.addEventListener(type, () => follow(undefined), { passive: true });
  }

  /** @param {Turn | undefined} turn */
  function follow(turn) {
    followedTurn = turn;
  }

  function render() {
    for (const [turn, view] of views) {
      if (conversation.turns.includes(turn)) continue;
      view.element.remove();
      views.delete(turn);
    }
    for (const turn of conversation.turns) {
      if (!views.has(turn)) {
        const view = turnView(turn, conversation);
        views.set(turn, view);
        element.append(view.element);
      }
      views.get(turn)?.update();
    }
    // A long answer is read from its start, so scrolling ends when its question is at the top.
    const followed = followedTurn && views.get(followedTurn);
    if (followed) element.scrollTop = followed.element.offsetTop - SCROLL_MARGIN;
  }

  /** @param {Turn} turn */
  function spokenText(turn) {
    return views.get(turn)?.spokenText() ?? "";
  }

  return { element, render, follow, spokenText };
}

/**
 * Scroll the log down to show what has just opened, but never past its top.
 * @param {HTMLElement} opened
 */
function scrollIntoLog(opened) {
  const log = opened.closest(".log");
  if (!log) return;
  const view = log.getBoundingClientRect();
  const { top, bottom } = opened.getBoundingClientRect();
  const distance = Math.min(bottom - view.bottom + SCROLL_MARGIN, top - view.top - SCROLL_MARGIN);
  if (distance > 0) log.scrollTop += distance;
}
