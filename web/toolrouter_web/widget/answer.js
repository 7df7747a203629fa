// The text of an answer, and the sources that it used. No section is named twice.

/**
 * @typedef {object} Answer What decides how an answer looks.
 * @property {string} text
 * @property {Ref[]} refs The sources that the service says were used.
 * @property {string[]} marks
 * @property {boolean} isQuote
 * @property {string} [afterword] The service's own words after a quote, such as a question.
 * @property {string} [code]
 *
 * @typedef {{ref: Ref, path: string[]}} Source The path leads from the page's title to the section.
 */

/**
 * The answer so far: the streamed text, or before that the search's quote.
 * @param {Turn} turn
 * @returns {Answer}
 */
function currentAnswer(turn) {
  const { text, preview, kind, code, marks } = turn;
  if (preview && turn.pending && !text) {
    return { ...previewAnswer(preview), marks, isQuote: true };
  }
  if (!preview || !text.includes(preview.text)) {
    return { text, refs: turn.refs, marks: [], isQuote: false, code };
  }
  const refs = kind ? turn.refs : quotedRefs(preview);
  const quoteEnd = text.lastIndexOf(preview.text) + preview.text.length;
  const rest = text.slice(quoteEnd);
  const endsWithQuote = !rest.startsWith("\n\n") || /^#+ /m.test(rest);
  if (endsWithQuote) return { text, refs, marks, isQuote: true };
  return { text: text.slice(0, quoteEnd), refs, marks, isQuote: true, afterword: rest };
}

/** @param {Preview} preview */
function previewAnswer(preview) {
  const text = preview.sure ? preview.text : `${say("nearest")}\n\n${preview.text}`;
  return { text, refs: quotedRefs(preview) };
}

/**
 * Of all that a search found, the sections that its quote shows.
 * @param {Preview} preview
 */
function quotedRefs({ text, refs }) {
  const headed = findHeadedSections(renderMarkdown(text, new Set()), refs);
  return headed.length ? headed.map(({ ref }) => ref) : refs.slice(0, 1);
}

/**
 * The URLs that may become links: those from tools and pages, and the owner's own.
 * @param {Turn} turn
 */
function allowedUrlsOf(turn) {
  const refUrls = [...turn.toolRefs, ...turn.refs].map((ref) => ref.url);
  const pinnedUrls = turn.kind === "pinned" ? findUrls(turn.text) : [];
  return new Set([...turn.links, ...refUrls, ...pinnedUrls].map(resolveUrl).filter(Boolean));
}

/**
 * @param {Answer} answer
 * @param {Turn} turn
 */
function renderAnswer({ text, refs, marks, isQuote, afterword, code }, turn) {
  if (!text) return [];
  const allowedUrls = allowedUrlsOf(turn);
  const blocks = code === undefined ? renderMarkdown(text, allowedUrls) : [renderCode(code)];
  const body = el("div", { class: "answer prose", dir: "auto" }, ...blocks);
  // A mark is a piece of the Markdown, whose delimiters are shown only inside code.
  highlight(body, [...marks, ...marks.map(stripMarkdown)]);

  // The text comes first. A section is named above its text only where other text precedes it.
  const headed = findHeadedSections(blocks, refs);
  /** @type {Source[]} */
  const sources = [];
  for (const { heading, ref, path } of headed) {
    if (headed.length === 1 && heading === blocks[0]) {
      heading.remove();
      sources.push({ ref, path });
    } else {
      heading.replaceChildren(icon("page"), sourceLink(ref, pathLabel(path, turn.question)));
      heading.className = "section-name";
    }
  }

  if (!isQuote) linkListedTitles(body, refs);
  const citedRefs = isQuote ? [] : numberCitations(body, [...refs, ...turn.toolRefs]);
  const linkTexts = [...body.querySelectorAll("a")].map((anchor) => anchor.textContent);
  const namedSources = new Set(headed.map(({ ref }) => ref.url || ref.title));
  for (const ref of [...citedRefs, ...refs]) {
    const isLinkedByTitle = !isQuote && linkTexts.includes(ref.title) && !citedRefs.includes(ref);
    if (namedSources.has(ref.url || ref.title) || isLinkedByTitle) continue;
    namedSources.add(ref.url || ref.title);
    sources.push({ ref, path: [ref.title, ref.heading ?? ""] });
  }

  const afterwordBlocks = renderMarkdown(afterword ?? "", allowedUrls);
  return [
    body,
    renderSourceLine(sources, citedRefs, isQuote, turn),
    afterword && el("div", { class: "afterword prose", dir: "auto" }, ...afterwordBlocks),
  ];
}

/**
 * Pair the headings of a quote, such as "Plans › Pro", with the refs that they name.
 * @param {HTMLElement[]} blocks
 * @param {Ref[]} refs
 * @returns {(Source & {heading: HTMLElement})[]}
 */
function findHeadedSections(blocks, refs) {
  const unpaired = new Set(refs);
  const sections = [];
  for (const heading of blocks) {
    const parents = heading.dataset.heading?.split(" › ");
    const name = parents?.pop();
    if (!parents || !name) continue;
    const ref = [...unpaired].find((candidate) => namesSection(name, candidate));
    if (!ref) continue;
    unpaired.delete(ref);
    sections.push({ heading, ref, path: [ref.title, ...parents, ref.heading ?? ""] });
  }
  return sections;
}

/**
 * @param {string} name A heading, which may have been shortened with "…".
 * @param {Ref} ref
 */
function namesSection(name, ref) {
  const fullName = normalizeText(ref.heading || ref.title);
  if (name.endsWith("…")) return fullName.startsWith(normalizeText(name.slice(0, -1)));
  return fullName === normalizeText(name);
}

/**
 * Link each list item that is a ref's title, perhaps with a note in brackets, such as its date.
 * The source line then need not repeat it.
 * @param {HTMLElement} body
 * @param {Ref[]} refs
 */
function linkListedTitles(body, refs) {
  for (const { firstChild: text } of body.querySelectorAll("li > p:first-child")) {
    if (!(text instanceof Text)) continue;
    const ref = refs.find(({ title }) => title && title === text.data.replace(/ ?[(（].*/, ""));
    const href = resolveUrl(ref?.url);
    if (ref && href) text.replaceWith(link(href, ref.title), text.data.slice(ref.title.length));
  }
}

/**
 * Turn links like `[3](url)` into citations, numbered from 1 in order, and return their refs.
 * @param {HTMLElement} body
 * @param {Ref[]} refs
 */
function numberCitations(body, refs) {
  /** @type {Ref[]} */
  const cited = [];
  for (const anchor of body.querySelectorAll("a")) {
    const ref = refs.find(({ url }) => resolveUrl(url) === anchor.href);
    if (!ref || !/^\d{1,2}$/.test(anchor.textContent ?? "")) continue;
    if (!cited.includes(ref)) cited.push(ref);
    const number = cited.indexOf(ref) + 1;
    anchor.textContent = String(number);
    anchor.className = "citation";
    anchor.title = pathLabel([ref.title, ref.heading ?? ""]);
    anchor.setAttribute("aria-label", `${number}: ${anchor.title}`);
    anchor.dataset.heading = ref.heading || ref.title;
  }
  return cited;
}

/**
 * The one line beneath an answer that says where it came from.
 * @param {Source[]} sources
 * @param {Ref[]} citedRefs
 * @param {boolean} isQuote
 * @param {Turn} turn
 */
function renderSourceLine(sources, citedRefs, isQuote, turn) {
  if (!sources.length) {
    return turn.kind === "pinned" && el("p", { class: "sources" }, say("pinned"));
  }
  const isSingle = sources.length === 1;
  let label = isSingle ? say("source") : say("sources");
  if (isQuote) label = say("quoted");
  const line = el("p", { class: "sources" }, label);
  for (const { ref, path } of sources) {
    const name = isSingle ? pathLabel(path, turn.question) : ref.heading || ref.title;
    const number = citedRefs.indexOf(ref) + 1;
    const badge = number > 0 && el("span", { class: "citation" }, String(number));
    line.append(" ", el("span", {}, badge, sourceLink(ref, name)));
  }
  return line;
}

/**
 * "Page › Section", without a part that repeats another, or that echoes the question.
 * @param {string[]} path
 */
function pathLabel(path, question = "") {
  /** @type {string[]} */
  const names = [];
  for (const name of path) {
    const isRepeat = names.some((earlier) => isSameText(earlier, name));
    const isEcho = names.length > 0 && isSameText(name, question);
    if (name && !isRepeat && !isEcho) names.push(name);
  }
  return names.join(" › ");
}

/**
 * A link to a ref's section, with the page's date. A ref with no web address is only named.
 * @param {Ref} ref
 * @param {string} label
 */
function sourceLink(ref, label) {
  const href = resolveUrl(ref.url);
  const name = href ? link(href, label || ref.url) : el("span", {}, label || ref.url);
  name.dataset.heading = ref.heading || ref.title;
  const date = ref.date && el("time", {}, ` · ${formatDate(ref.date)}`);
  return el("span", { class: "source", dir: "auto" }, name, date);
}
