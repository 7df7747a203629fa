// The site's own words, which are shown as soon as the search has them.

/** @typedef {{text: string, marks: string[], sure: boolean}} Quote */

/**
 * A turn's text as the words above the quote, the quote, and the words below it.
 * An answer that stands without the quote folds it away, or drops it.
 * @param {Turn} turn
 * @returns {{above: string, quote?: Quote, below?: string, folded?: boolean}}
 */
function layOut({ text, quotes = [], kind, refs }) {
  const held = quotes.find((quote) => text.includes(quote.text));
  if (held) {
    const at = text.lastIndexOf(held.text);
    return {
      above: text.slice(0, at).trim(),
      quote: held,
      below: text.slice(at + held.text.length),
    };
  }
  // A later search does not replace words that someone may be reading.
  const [first] = quotes;
  if (!first) return { above: text };
  if (kind) {
    const cited = kind === "written" && refs.length > 0;
    return { above: text, quote: cited ? quotes.at(-1) : undefined, folded: true };
  }
  // The stream may have got as far as the start of the quote.
  const paragraphs = text.split("\n\n");
  const at = paragraphs.findIndex((_, n) =>
    first.text.startsWith(paragraphs.slice(n).join("\n\n")),
  );
  return { above: (at < 0 ? text : paragraphs.slice(0, at).join("\n\n")).trim(), quote: first };
}

/**
 * @param {Quote} quote
 * @param {Set<string>} allowed
 */
function quoteBlock({ text, marks }, allowed) {
  const block = el("blockquote", { class: "prose", dir: "auto" }, ...markdown(text, allowed));
  // A mark is a piece of the Markdown, whose signs are not drawn unless they stand in code.
  const drawn = marks.map((mark) => el("div", {}, ...markdown(mark, allowed)).textContent ?? "");
  highlight(block, [...new Set([...marks, ...drawn])]);
  return block;
}
