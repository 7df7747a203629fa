// How one turn of the conversation looks.

/**
 * @param {Turn} turn
 * @param {Conversation} conversation
 */
function turnView(turn, conversation) {
  const isLast = () => conversation.turns.at(-1) === turn;
  const answer = slot(
    "answer",
    () => [turn.text, turn.pending],
    () => {
      const addresses = [...turn.links, ...turn.refs.map((ref) => ref.url)];
      return markdown(turn.text, new Set(addresses.map(resolve).filter(Boolean)));
    },
  );
  const slots = [
    slot(
      "steps",
      () => turn.steps.length,
      () => turn.steps.map(stepLine),
    ),
    slot(
      "label",
      () => label(turn),
      () => [label(turn)],
    ),
    answer,
    slot(
      "progress",
      () => progress(turn),
      () => [progress(turn)],
    ),
    slot(
      "warning",
      () => warning(turn),
      () => [warning(turn)],
    ),
    slot(
      "action",
      () => [turn.confirm, turn.approved],
      () => actionCard(turn, conversation),
    ),
    slot(
      "sources",
      () => turn.refs,
      () => sourceCards(turn.refs),
    ),
    slot(
      "offer",
      () => turn.handover && isLast(),
      () => [
        turn.handover &&
          isLast() &&
          button({ class: "chip" }, () => conversation.ask(say("handover")), say("handover")),
      ],
    ),
    slot(
      "controls",
      () => [turn.pending, isLast(), meta.features],
      () => (turn.pending ? [] : controls(turn, conversation, isLast())),
    ),
  ];
  const element = el(
    "article",
    { class: "turn" },
    turn.question && el("p", { class: "question" }, turn.question),
    ...slots.map((part) => part.element),
  );
  return {
    element,
    update() {
      element.dataset.kind = turn.pending
        ? "pending"
        : turn.error
          ? "error"
          : (turn.kind ?? "notice");
      for (const part of slots) part.update();
    },
    /** The finished turn as a screen reader should say it. */
    spoken() {
      const blocks = [...answer.element.querySelectorAll("p, pre, th, td")];
      const words = [label(turn), ...blocks.map((block) => block.textContent), warning(turn)];
      return words.filter(Boolean).join("\n");
    },
  };
}

/** @param {Step} step */
function stepLine({ tool, args, ok }) {
  const searched = tool === "kb_search" && args?.q;
  const given = Object.entries(args ?? {}).map(
    ([name, value]) => `${spaced(name)}: ${plain(value)}`,
  );
  const words = searched ? say("searched", plain(args.q)) : [toolName(tool), ...given].join(" · ");
  return el(
    "p",
    {},
    icon(searched ? "search" : "tool"),
    el("span", {}, words, ok === false && say("toolFailed")),
  );
}

/** @param {Turn} turn */
function label({ notice, kind, steps }) {
  if (kind !== "quoted") return notice ?? (kind === "pinned" ? say(kind) : "");
  return say(steps.every(({ tool }) => tool === "kb_search") ? "quoted" : "quotedTool");
}

/** @param {Turn} turn */
function progress({ pending, text, queue, decision, refs }) {
  if (!pending || text) return "";
  if (queue) return say("queue", queue);
  return say(decision ? "sending" : refs.length ? "writing" : "working");
}

/** @param {Turn} turn */
const warning = ({ error, incomplete, grounded }) =>
  [error, incomplete && say("incomplete"), grounded === false && say("ungrounded")]
    .filter(Boolean)
    .join(" ");

/**
 * The start of a snippet, without the bars of a table or the fences of code.
 * @param {string} snippet
 */
const oneLine = (snippet) =>
  snippet
    .slice(0, 300)
    .split(/```\w*|(?<!\S)\|(?!\S)/)
    .map((part) => part.trim())
    .filter(Boolean)
    .join(" · ");

/** @param {Ref[]} refs */
function sourceCards(refs) {
  const distinct = new Map(refs.map((ref) => [ref.url || ref.title, ref]));
  const cards = [...distinct.values()].map(({ title, url, snippet }) => {
    const href = resolve(url);
    const words = el(
      "span",
      {},
      el("b", {}, title || url),
      snippet && el("small", {}, oneLine(snippet)),
    );
    return el(
      "li",
      {},
      href ? link(href, icon("page"), words) : el("div", {}, icon("page"), words),
    );
  });
  return cards.length ? [el("ul", { "aria-label": say("sources") }, ...cards)] : [];
}

/**
 * The action exactly as it will run: nothing is shortened or read as Markdown.
 * @param {Turn} turn
 * @param {Conversation} conversation
 */
function actionCard(turn, conversation) {
  if (!turn.confirm) return [];
  const { tool, args, description, labels } = turn.confirm;
  const rows = Object.entries(args ?? {}).flatMap(([name, value]) => [
    el("dt", {}, labels?.[name] ?? spaced(name)),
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
    rows.length > 0 && el("dl", {}, ...rows),
    turn.approved == null ? choices : el("small", {}, say(turn.approved ? "approved" : "refused")),
  ];
}

/**
 * @param {Turn} turn
 * @param {Conversation} conversation
 * @param {boolean} isLast
 */
function controls(turn, conversation, isLast) {
  const retry = () => conversation.retry(turn);
  if (turn.error) {
    // Sent again unchanged, a malformed, oversized or expired request fares no better.
    const hopeless = [400, 404, 409, 410, 413].includes(turn.status ?? 0);
    const repeatable = isLast && !hopeless && (turn.question || turn.decision);
    return [repeatable && button({ class: "chip" }, retry, say("retry"))];
  }
  if (!turn.question || turn.kind === "confirm" || turn.kind === "clarify") return [];
  return [
    copyButton(say("copy"), turn.text),
    isLast && iconButton("retry", say("retry"), retry),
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
    onkeydown: onEnter(sendComment),
  });
  const form = el(
    "div",
    { class: "comment", hidden: "" },
    field,
    iconButton("send", say("sendComment"), sendComment),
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
