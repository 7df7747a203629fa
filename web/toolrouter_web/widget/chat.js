// The conversation and the field to type in, wherever they are placed.

/** @param {Child} closeButton */
function chatView(closeButton) {
  const title = options.title || say("title");
  const conversation = new Conversation(changed, draw);
  /** @type {WeakSet<Turn>} Turns whose start has been announced. */
  const begun = new WeakSet();
  let frame = 0;

  const suggestions = slot("suggestions", suggested, () =>
    suggested().map((question) =>
      button({ class: "chip" }, () => conversation.ask(question), question),
    ),
  );
  const greeting = el("p", { class: "greeting" }, options.greeting ?? say("greeting"));
  const log = logView(conversation, greeting, suggestions.element);
  const input = el("textarea", {
    rows: 1,
    "aria-label": say("question"),
    placeholder: say("placeholder"),
    enterkeyhint: "send",
    onkeydown: onEnter(submit),
    oninput: () => setDraft(input.value),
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
    if (own) return own.filter(Boolean);
    return (meta.suggestions?.length ? meta.suggestions : toolExamples()).slice(0, 4);
  }

  function submit() {
    // It is not trimmed, since indentation and a last newline belong to a paste.
    const question = input.value;
    if (!question.trim() || conversation.turns.some((turn) => turn.pending)) return;
    setDraft("");
    conversation.ask(question);
  }

  /** @param {string} text */
  function setDraft(text) {
    conversation.draft = text;
    conversation.save();
    showDraft();
  }

  function showDraft() {
    if (input.value !== conversation.draft) input.value = conversation.draft;
    input.style.height = "";
    if (input.value) input.style.height = `${input.scrollHeight}px`;
  }

  /** On a touch screen, focus in the field would raise the keyboard over the answer. */
  function focus() {
    const target = matchMedia("(pointer: coarse)").matches ? log.element : input;
    target.focus({ preventScroll: true });
  }

  /** @param {Turn} [turn] */
  function changed(turn) {
    if (turn?.pending && begun.has(turn)) {
      // A fast model sends many words between two frames.
      frame ||= requestAnimationFrame(draw);
      return;
    }
    if (!turn || !begun.has(turn)) log.follow(turn ?? conversation.turns.at(-1));
    draw();
    if (!metaRequest && (!turn || turn.kind)) loadMeta().then(draw);
    if (!turn) {
      showDraft();
      return announcer.replaceChildren();
    }
    begun.add(turn);
    announce(progress(turn) || log.spoken(turn));
    if (turn.status === 413 && !input.value) setDraft(turn.request?.q ?? "");
  }

  function draw() {
    frame = 0;
    const focused = /** @type {HTMLElement | null} */ (shadow.activeElement);
    const { turns } = conversation;
    suggestions.update();
    log.draw();
    // Leaving would not stop an approved action, so no button pretends to.
    send.hidden = turns.some((turn) => turn.pending && turn.question);
    stop.hidden = !send.hidden;
    if (focused && (!focused.isConnected || focused.hidden)) focus();
  }

  return {
    title,
    conversation,
    focus,
    parts: [
      el("div", { class: "header" }, el("h2", {}, title), reset, closeButton),
      log.element,
      el("div", { class: "composer" }, input, send, stop),
      announcer,
    ],
    /** Call when the chat comes into view. */
    async shown() {
      await conversation.identify();
      log.follow(conversation.turns.at(-1));
      draw();
      showDraft();
      await loadMeta();
      draw();
    },
  };
}

/** One example of each tool, where it has one in the visitor's script. */
function toolExamples() {
  // Kana and Hangul come first, since both mix with Han. Latin is what is left.
  const scripts = ["Hira", "Hang", "Han", "Cyrl", "Grek", "Arab", "Hebr", "Thai", "Deva"];
  const scriptOf = (/** @type {string} */ text) =>
    scripts.find((name) => new RegExp(`\\p{Script=${name}}`, "u").test(text));
  const fits = (/** @type {string} */ text) => scriptOf(text) === scriptOf(say("greeting"));
  return (meta.tools ?? [])
    .filter(({ name }) => name !== "kb_search")
    .flatMap(({ examples }) => examples.find(fits) ?? []);
}
