// Highlights phrases in text that is already rendered.

/**
 * Wrap each phrase in a `mark`, also where it runs across code, emphasis or table cells.
 * @param {HTMLElement} element
 * @param {string[]} phrases
 */
function highlight(element, phrases) {
  const patterns = phrases.filter((phrase) => phrase.trim()).map(phrasePattern);
  if (!patterns.length) return;
  const { text, nodes } = collectText(element);
  const longestFirst = patterns.sort((a, b) => b.length - a.length).join("|");
  const matches = [...text.matchAll(new RegExp(longestFirst, "giu"))];
  // Going backwards, splitting a text node leaves the earlier offsets valid.
  for (const match of matches.reverse()) {
    for (const { node, offset } of nodes) {
      const start = Math.max(match.index - offset, 0);
      const end = Math.min(match.index + match[0].length - offset, node.length);
      if (start >= end) continue;
      const range = new Range();
      range.setStart(node, start);
      range.setEnd(node, end);
      range.surroundContents(el("mark"));
    }
  }
}

/**
 * An element's text, with a line break between blocks, and the offset of each text node in it.
 * @param {HTMLElement} element
 */
function collectText(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const nodes = [];
  let text = "";
  let previousBlock;
  while (walker.nextNode()) {
    const node = /** @type {Text} */ (walker.currentNode);
    const block = node.parentElement?.closest("p, pre, th, td");
    if (block !== previousBlock) text += "\n";
    previousBlock = block;
    nodes.push({ node, offset: text.length });
    text += node.data;
  }
  return { text, nodes };
}

/**
 * A regular expression for the phrase with any spacing. "5" is not found in "15".
 * @param {string} phrase
 */
function phrasePattern(phrase) {
  const characters = [...phrase.replace(/\s/g, "")].slice(0, 600);
  const escaped = characters.map((character) => character.replace(/[$()*+./?[\\\]^{|}]/, "\\$&"));
  const before = /^\w/.test(phrase) ? "(?<!\\w)" : "";
  const after = /\d$/.test(phrase) ? "(?!\\d)" : "";
  return before + escaped.join("\\s*") + after;
}
