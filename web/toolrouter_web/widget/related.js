// The other sections that may answer. Each opens in place, with no request.

/**
 * @param {Turn} turn
 * @param {Conversation} conversation
 */
function renderRelated(turn, conversation) {
  if (!turn.related?.length) return [];
  const sections = turn.related.map((ref) => {
    const section = renderRelatedSection(ref, turn.refs);
    section.addEventListener("toggle", () => {
      if (!section.open) return;
      scrollIntoLog(section);
      conversation.reportOpened(turn, ref.url);
    });
    return section;
  });
  const label = el("small", { "aria-hidden": "true" }, say("related"));
  return [label, el("div", { role: "group", "aria-label": say("related") }, ...sections)];
}

/**
 * @param {Ref} ref
 * @param {Ref[]} answerRefs
 */
function renderRelatedSection(ref, answerRefs) {
  const continuesAnswer = answerRefs.some(
    ({ url, heading }) => url === ref.url && heading === ref.heading,
  );
  const name = continuesAnswer ? say("rest_of_section") : ref.heading || ref.title;
  const bestLine = toOneLine(ref.snippet ?? "");
  const lines = [el("b", {}, name), !isSameText(bestLine, name) && el("small", {}, bestLine)];

  // The quote is the site's own text, so its links are trusted. Its heading is in the summary.
  const quote = (ref.quote ?? ref.snippet ?? "").replace(/^\s*## .*/, "");
  const allowedUrls = new Set(findUrls(quote).map(resolveUrl).filter(Boolean));
  const linkLabel = isSameText(ref.title, name) ? say("open_page") : ref.title;
  return el(
    "details",
    {},
    el("summary", {}, el("span", { dir: "auto" }, ...lines), icon("expand")),
    el("div", { class: "prose", dir: "auto" }, ...renderMarkdown(quote, allowedUrls)),
    !continuesAnswer &&
      resolveUrl(ref.url) &&
      el("p", { class: "sources" }, sourceLink(ref, linkLabel)),
  );
}

/**
 * The start of a snippet as plain text, without the bars of a table or the fences of code.
 * @param {string} snippet
 */
function toOneLine(snippet) {
  const pieces = snippet.slice(0, 300).split(/```\w*|(?<!\S)\|(?!\S)/);
  const texts = pieces.map((piece) => stripMarkdown(piece).trim());
  return texts.filter(Boolean).join(" · ");
}
