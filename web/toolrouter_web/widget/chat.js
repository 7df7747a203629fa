// The chat's header, log and composer, wherever they are placed.

/** Streamed text is rendered in batches. A `done` that follows at once is then all that shows. */
const RENDER_DELAY_MS = 50;

/** @param {Child} closeButton */
function chatView(closeButton) {
  const title = options.title || say("title");
  const conversation = new Conversation({
    onReset,
    onTurnStart,
    onTurnProgress,
    onTurnEnd,
    onCardsChange: render,
  });
  let renderTimer = 0;
  let showsPreview = false;

  const suggestions = region(
    "suggestions",
    () => (conversation.turns.length ? [] : suggestedQuestions()),
    (questions) => questions.map((label) => renderChoice({ label, value: label }, conversation)),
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

  function submit() {
    // The text is not trimmed, since indentation and a last newline belong to a paste.
    const question = input.value;
    if (!question.trim() || conversation.running) return;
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

  /** On a touch screen, focus in the composer would raise the keyboard over the answer. */
  function focus() {
    const target = matchMedia("(pointer: coarse)").matches ? log.element : input;
    target.focus({ preventScroll: true });
  }

  function onReset() {
    log.follow(conversation.turns.at(-1));
    render();
    showDraft();
    liveRegion.replaceChildren();
    loadMeta().then(render);
  }

  /** @param {Turn} turn */
  function onTurnStart(turn) {
    // The button that started it belongs to an earlier turn, which is about to scroll away.
    if (turn.pending && log.element.contains(shadow.activeElement)) focus();
    showsPreview = false;
    log.follow(turn);
    render();
    if (turn.pending) announce(progressText(turn));
  }

  /** @param {Turn} turn */
  function onTurnProgress(turn) {
    // A visitor who scrolled down a long quote must see the start of the answer that replaces it.
    const { isQuote } = currentAnswer(turn);
    if (showsPreview && !isQuote) log.follow(turn);
    showsPreview = isQuote;
    renderTimer ||= setTimeout(render, turn.text ? RENDER_DELAY_MS : 0);
  }

  /** @param {Turn} turn */
  function onTurnEnd(turn) {
    render();
    announce(log.spokenText(turn));
    if (turn.status === 413 && !input.value) setDraft(turn.request?.q ?? "");
    // The service answers, so this is the time to repeat a request for `meta` that failed.
    if (turn.kind && !metaRequest) loadMeta().then(render);
  }

  function render() {
    clearTimeout(renderTimer);
    renderTimer = 0;
    const focused = /** @type {HTMLElement | null} */ (shadow.activeElement);
    suggestions.update();
    log.render();
    // Closing the stream would not stop a confirmed action, so only questions have a Stop button.
    const canStop = conversation.turns.some((turn) => turn.pending && turn.question);
    send.hidden = canStop;
    stop.hidden = !canStop;
    if (focused && (!focused.isConnected || focused.hidden)) focus();
  }

  /** Call when the chat comes into view. */
  async function onShow() {
    await conversation.syncVisitor();
    log.follow(conversation.turns.at(-1));
    render();
    showDraft();
    await loadMeta();
    render();
  }

  const children = [
    el("div", { class: "header" }, el("h2", {}, title), reset, closeButton),
    log.element,
    el("div", { class: "composer" }, input, send, stop),
    liveRegion,
  ];
  return { title, conversation, children, focus, onShow };
}

/** Questions to start with: the owner's, or else the site's, or else the tools' examples. */
function suggestedQuestions() {
  if (options.suggestions !== undefined) {
    const questions = options.suggestions.split("|").map((question) => question.trim());
    return questions.filter(Boolean);
  }
  return (meta.suggestions?.length ? meta.suggestions : toolExamples()).slice(0, 4);
}

/** One example of each tool, where it has one in the visitor's writing system. */
function toolExamples() {
  const visitorScript = writingSystem(say("greeting"));
  const examples = [];
  for (const tool of meta.tools ?? []) {
    const example = tool.examples.find((text) => writingSystem(text) === visitorScript);
    if (example && tool.name !== SEARCH_TOOL) examples.push(example);
  }
  return examples;
}

/** @param {string} text */
function writingSystem(text) {
  // Kana and Hangul come first, since both mix with Han.
  const scripts = ["Hira", "Hang", "Han", "Cyrl", "Grek", "Arab", "Hebr", "Thai", "Deva"];
  return scripts.find((name) => new RegExp(`\\p{Script=${name}}`, "u").test(text)) ?? "Latn";
}
