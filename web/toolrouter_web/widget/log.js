// The scrolling list of turns, in which nothing moves under a reader's eyes.

/**
 * @param {Conversation} conversation
 * @param {Child[]} opening What stands above the first turn.
 */
function logView(conversation, ...opening) {
  /** @type {Map<Turn, ReturnType<typeof turnView>>} */
  const views = new Map();
  /** @type {Turn | undefined} The turn kept in view, until the visitor scrolls or reads. */
  let followed;
  // It gives a short conversation the room to scroll.
  const floor = el("div", { class: "floor" });
  const element = el(
    "div",
    { class: "log", role: "group", "aria-label": say("conversation"), tabindex: 0 },
    floor,
    ...opening,
  );
  for (const type of ["wheel", "touchmove", "pointerdown", "keydown"]) {
    element.addEventListener(type, () => (followed = undefined), { passive: true });
  }

  function drawTurns() {
    for (const [turn, view] of views) {
      if (conversation.turns.includes(turn)) continue;
      view.element.remove();
      views.delete(turn);
    }
    for (const turn of conversation.turns) {
      const view = views.get(turn) ?? turnView(turn, conversation);
      if (!views.has(turn)) element.append(view.element);
      views.set(turn, view);
      view.update();
    }
  }

  /** @param {Element} part */
  const topOf = (part) => part.getBoundingClientRect().top - element.getBoundingClientRect().top;

  /** @param {number} top */
  function holdAt(top) {
    floor.style.height = `${top + element.clientHeight}px`;
    element.scrollTop = top;
  }

  function draw() {
    const last = [...views.values()].at(-1);
    const read = last?.beingRead().find((part) => topOf(part) + part.offsetHeight > 0);
    const before = read ? topOf(read) : 0;
    drawTurns();
    const stays = read && last?.beingRead().includes(read);
    if (last && stays && (!followed || views.get(followed) === last)) {
      followed = undefined;
      // The start of a streaming answer stays in view, unless the visitor has scrolled past it.
      const stream = before >= 0 && last.streaming();
      const most = stream ? Math.max(topOf(stream) - 8, 0) : Infinity;
      holdAt(element.scrollTop + Math.min(topOf(read) - before, most));
      return;
    }
    // A long answer is read from its start, so scrolling ends when its question is at the top.
    const shown = followed ? views.get(followed) : read && last;
    if (!shown) return;
    floor.style.height = "";
    element.scrollTop = shown.element.offsetTop - 12;
  }

  return {
    element,
    draw,
    /** @param {Turn | undefined} turn */
    follow(turn) {
      followed = turn;
      floor.style.height = "";
      for (const view of views.values()) view.leave();
    },
    /** @param {Turn} turn */
    spoken: (turn) => views.get(turn)?.spoken() ?? "",
  };
}
