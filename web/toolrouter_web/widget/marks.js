// Highlighting words in what is already drawn.

/**
 * Put each of the phrases in a `mark`, also where it runs across code, emphasis or cells.
 * @param {HTMLElement} element
 * @param {string[]} phrases
 */
function highlight(element, phrases) {
  const patterns = phrases.filter((phrase) => phrase.trim()).map(patternOf);
  if (!patterns.length) return;
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const pieces = [];
  let text = "";
  let block;
  while (walker.nextNode()) {
    const node = /** @type {Text} */ (walker.currentNode);
    const around = node.parentElement?.closest("p, pre, th, td");
    if (around !== block) text += "\n";
    block = around;
    pieces.push({ node, start: text.length });
    text += node.data;
  }
  const longestFirst = patterns.sort((a, b) => b.length - a.length).join("|");
  // From the end, so that splitting a node leaves the earlier positions as they are.
  for (const match of [...text.matchAll(new RegExp(longestFirst, "giu"))].reverse()) {
    for (const { node, start } of pieces) {
      const from = Math.max(match.index - start, 0);
      const to = Math.min(match.index + match[0].length - start, node.length);
      if (from >= to) continue;
      const range = new Range();
      range.setStart(node, from);
      range.setEnd(node, to);
      range.surroundContents(el("mark"));
    }
  }
}

/**
 * Spacing may differ, and "5" is not found in "15".
 * @param {string} phrase
 */
function patternOf(phrase) {
  const characters = [...phrase.replace(/\s/g, "")].slice(0, 600);
  const escaped = characters.map((each) => each.replace(/[$()*+./?[\\\]^{|}]/, "\\$&"));
  const before = /^\w/.test(phrase) ? "(?<!\\w)" : "";
  const after = /\d$/.test(phrase) ? "(?!\\d)" : "";
  return before + escaped.join("\\s*") + after;
}
