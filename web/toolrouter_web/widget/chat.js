// The conversation and the field to type in, wherever they are placed.

/** @param {Child} closeButton */
function chatView(closeButton) {
  const title = options.title || say("title");
  const conversation = new Conversation(changed);
  /** @type {Map<Turn, ReturnType<typeof turnView>>} */
  const views = new Map();
  /** @type {WeakSet<Turn>} Turns whose start has been announced. */
  const begun = new WeakSet();
  let frame = 0;
  /** @type {Turn | undefined} The turn kept in view, until the visitor scrolls for themselves. */
  let followed;

  const suggestions = slot("suggestions", suggested, () =>
    suggested().map((question) =>
      button({ class: "chip" }, () => conversation.ask(question), question),
    ),
  );
  const letGo = () => (followed = undefined);
  const log = el(
    "div",
    { class: "log", role: "group", "aria-label": say("conversation"), tabindex: 0 },
    el("p", { class: "greeting" }, options.greeting ?? say("greeting")),
    suggestions.element,
  );
  for (const type of ["wheel", "touchmove", "pointerdown", "keydown"]) {
    log.addEventListener(type, letGo, { passive: true });
  }
  const input = el("textarea", {
    rows: 1,
    "aria-label": say("question"),
    placeholder: say("placeholder"),
    enterkeyhint: "send",
    onkeydown: onEnter(submit),
    oninput: fit,
  });
  const send = iconButton("send", say("send"), submit, "icon primary");
  const stop = iconButton("stop", say("stop"), () => conversation.stop(), "icon primary stop");
  const reset = iconButton("plus", say("reset"), () => {
    conversation.reset();
    focus();
  });
  stop.hidden = true;

  function suggested() {
    if (conversation.turns.length) return [];
    const own = options.suggestions?.split("|").map((question) => question.trim());
    return own?.filter(Boolean) ?? (meta.suggestions ?? []).filter(inLanguage).slice(0, 4);
  }

  function submit() {
    const question = input.value.trim();
    if (!question || conversation.turns.some((turn) => turn.pending)) return;
    input.value = "";
    fit();
    conversation.ask(question);
  }

  function fit() {
    input.style.height = "";
    if (input.value) input.style.height = `${input.scrollHeight}px`;
  }

  /** On a touch screen, focus in the field would raise the keyboard over the answer. */
  function focus() {
    (matchMedia("(pointer: coarse)").matches ? log : input).focus({ preventScroll: true });
  }

  /** @param {Turn} [turn] */
  function changed(turn) {
    if (turn?.pending && begun.has(turn)) {
      // A fast model sends many words between two frames.
      frame ||= requestAnimationFrame(draw);
      return;
    }
    if (!turn || !begun.has(turn)) followed = turn ?? conversation.turns.at(-1);
    draw();
    if (!turn) return announcer.replaceChildren();
    begun.add(turn);
    announce(progress(turn) || (views.get(turn)?.spoken() ?? ""));
    if (turn.status === 413 && !input.value) {
      input.value = turn.question ?? "";
      fit();
    }
    if (turn.kind && !metaRequest) loadMeta().then(draw);
  }

  function draw() {
    frame = 0;
    const root = /** @type {ShadowRoot} */ (log.getRootNode());
    const focused = /** @type {HTMLElement | null} */ (root.activeElement);
    const { turns } = conversation;
    for (const [turn, view] of views) {
      if (turns.includes(turn)) continue;
      view.element.remove();
      views.delete(turn);
    }
    for (const turn of turns) {
      const view = views.get(turn) ?? turnView(turn, conversation);
      if (!views.has(turn)) log.append(view.element);
      views.set(turn, view);
      view.update();
    }
    suggestions.update();
    // Leaving would not stop an approved action, so no button pretends to.
    send.hidden = turns.some((turn) => turn.pending && turn.question);
    stop.hidden = !send.hidden;
    if (focused && (!focused.isConnected || focused.hidden)) focus();
    // A long answer is read from its start, so scrolling ends when its question is at the top.
    const top = followed && views.get(followed)?.element.offsetTop;
    if (top) log.scrollTop = top - 12;
  }

  return {
    title,
    conversation,
    focus,
    parts: [
      el("div", { class: "header" }, el("h2", {}, title), reset, closeButton),
      log,
      el("div", { class: "composer" }, input, send, stop),
      announcer,
    ],
    /** Call when the chat comes into view. */
    async shown() {
      followed = conversation.turns.at(-1);
      await Promise.all([conversation.identify().then(draw), loadMeta()]);
      draw();
    },
  };
}
