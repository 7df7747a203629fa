// How one turn of the conversation looks.

const READING_AFTER = 250; // Milliseconds on screen, before which nobody has begun to read.

/**
 * @param {Turn} turn
 * @param {Conversation} conversation
 */
function turnView(turn, conversation) {
  const isLast = () => conversation.turns.at(-1) === turn;
  const allowed = () =>
    new Set([...turn.links, ...turn.refs.map((ref) => ref.url)].map(resolve).filter(Boolean));
  // A reply that failed leaves the question open.
  const isOpen = () => conversation.turns.filter(({ error }) => !error).at(-1) === turn;
  const offersPerson = () => isLast() && needsPerson(turn);
  const handOver = () => conversation.ask(say("handover"), { tool: "handover", args: {} });
  let layout = layOut(turn);
  /** @type {Map<HTMLElement, number>} When words came to a part, while the visitor looked on. */
  const appeared = new Map();
  let live = turn.pending;

  /**
   * @param {string} name
   * @param {() => string | false | undefined} words
   */
  const line = (name, words) => slot(name, words, () => [words()]);
  const answer = slot(
    "answer prose",
    () => [layout.above, allowed().size, turn.code, turn.choices, turn.confirm],
    () => {
      if (turn.code !== undefined) return [codeBlock(turn.code)];
      // For a client with no buttons, the text also lists the choices, or holds the card's summary.
      const words = turn.choices ? layout.above.split("\n\n")[0] : layout.above;
      const lines = words.split("\n").filter((each) => each !== turn.confirm?.summary);
      return markdown(lines.join("\n"), allowed());
    },
  );
  const quote = slot(
    "quote",
    () => [layout.quote, layout.folded],
    () => {
      if (!layout.quote) return [];
      const block = quoteBlock(layout.quote, allowed());
      return [layout.folded ? el("details", {}, el("summary", {}, say("quote")), block) : block];
    },
  );
  const slots = [
    line("question", () => !turn.again && turn.question),
    slot(
      "steps",
      () => turn.steps.length,
      () => turn.steps.map(stepLine),
    ),
    line("label", () => !layout.quote && label(turn)),
    answer,
    line("caption", () => layout.quote && !layout.folded && caption(turn, layout)),
    quote,
    slot(
      "rest prose",
      () => layout.below,
      () => markdown(layout.below ?? "", allowed()),
    ),
    line("progress", () => progress(turn)),
    line("warning", () => warning(turn)),
    slot(
      "action",
      () => conversation.cardState(turn),
      () => actionCard(turn, conversation),
    ),
    slot(
      "choices",
      () => isOpen() && turn.choices,
      () =>
        (isOpen() ? (turn.choices ?? []) : []).map(({ label, value }) =>
          button({ class: "chip" }, () => conversation.ask(label, { q: value }), label),
        ),
    ),
    slot(
      "form",
      () => isOpen() && !!turn.form,
      () => [isOpen() && turn.form && formView(turn.form, conversation)],
    ),
    slot(
      "sources",
      () => turn.refs,
      () => [pageCards(turn.refs, say("sources"))],
    ),
    slot(
      "related",
      () => turn.related,
      () => relatedPages(turn),
    ),
    slot("offer", offersPerson, () => [
      offersPerson() && button({ class: "chip" }, handOver, say("handover")),
    ]),
    slot(
      "controls",
      () => [turn.pending, isLast(), meta.features],
      () => (turn.pending ? [] : controls(turn, conversation, isLast())),
    ),
  ];
  const element = el("article", { class: "turn" }, ...slots.map((part) => part.element));
  const question = slots[0].element;
  question.dir = answer.element.dir = "auto";
  // A long paste scrolls in its own box, so that what comes of it is in view.
  if (/^.{300}|(\n[^\n]*){6}/s.test(turn.question ?? "")) question.tabIndex = 0;

  return {
    element,
    update() {
      layout = layOut(turn);
      const ending = turn.error ? "error" : (turn.kind ?? "notice");
      element.dataset.kind = turn.pending ? "pending" : ending;
      for (const part of slots) part.update();
      for (const { element: part } of [answer, quote]) {
        if (!part.firstChild || (part === quote.element && layout.folded)) appeared.delete(part);
        else if (live && !appeared.has(part)) appeared.set(part, performance.now());
      }
    },
    /** The parts, from the top, that have been on screen long enough to be read. */
    beingRead: () =>
      [answer.element, quote.element].filter(
        (part) => performance.now() - (appeared.get(part) ?? Infinity) > READING_AFTER,
      ),
    streaming: () => !!(turn.pending && layout.above) && answer.element,
    /** The visitor has gone on to something else. */
    leave() {
      appeared.clear();
      live = turn.pending;
    },
    /** The finished turn as a screen reader should say it. */
    spoken() {
      const parts = ".label, .caption, .warning, .prose :is(p, pre, th, td):not(details *)";
      const words = [...element.querySelectorAll(parts)].map((part) => part.textContent);
      return words.filter(Boolean).join("\n");
    },
  };
}

/** @param {Step} step */
function stepLine({ tool, args, ok }) {
  const searched = tool === "kb_search" && args?.q;
  const given = Object.entries(args ?? {}).map(
    ([name, value]) => `${argumentName(name)}: ${plain(value).slice(0, 200)}`,
  );
  const words = searched
    ? say("searched", { words: plain(args.q) })
    : [toolName(tool), ...given].join(" · ");
  return el(
    "p",
    {},
    icon(searched ? "search" : "tool"),
    el("span", {}, words, ok === false && say("tool_failed")),
  );
}

/** @param {Turn} turn */
function label({ notice, kind, steps }) {
  if (kind !== "quoted") return notice ?? (kind === "pinned" ? say(kind) : "");
  return say(steps.every(({ tool }) => tool === "kb_search") ? "quoted" : "quoted_tool");
}

/**
 * A doubtful quote says so itself, until the answer's own words above it do.
 * @param {Turn} turn
 * @param {{above: string, quote?: Quote}} layout
 */
const caption = (turn, { above, quote }) =>
  say(above || (turn.sure ?? quote?.sure) ? "quote" : "nearest");

/** @param {Turn} turn */
const needsPerson = ({ handover, kind, sure }) =>
  handover ||
  ((kind === "declined" || sure === false) && meta.tools?.some(({ name }) => name === "handover"));

/** @param {Turn} turn */
function progress({ pending, text, queue, decision, refs, quotes }) {
  if (!pending || text) return "";
  if (queue) return say("queue", { place: queue });
  if (quotes) return say("checking");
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

/**
 * @param {Ref[]} refs
 * @param {string} label
 */
function pageCards(refs, label) {
  const distinct = new Map(refs.map((ref) => [ref.url || ref.title, ref]));
  const cards = [...distinct.values()].map(({ title, url, snippet, heading, date }) => {
    const href = resolve(url);
    const section = heading && heading !== title ? heading : "";
    const about = [date && dayOf(date), section ? title : oneLine(snippet ?? "")].filter(Boolean);
    const words = el(
      "span",
      { dir: "auto" },
      el("b", {}, section || title || url),
      about.length > 0 && el("small", {}, about.join(" · ")),
    );
    const card = href ? link(href, icon("page"), words) : el("div", {}, icon("page"), words);
    return el("li", {}, card);
  });
  return cards.length > 0 && el("ul", { class: "cards", "aria-label": label }, ...cards);
}

/** @param {Turn} turn */
function relatedPages({ related = [], refs }) {
  const others = related.filter(({ url }) => !refs.some((ref) => ref.url === url));
  const cards = pageCards(others, say("related"));
  return cards ? [el("small", { "aria-hidden": "true" }, say("related")), cards] : [];
}
