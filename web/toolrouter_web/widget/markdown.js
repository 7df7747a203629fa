// Renders the Markdown that answers use as DOM nodes. Any other syntax stays as written.

const LIST_ITEM = /^(\s*)(?:[-*+•]|(\d{1,9})[.)])\s+(.*)/;
const FENCE = /^\s*(`{3,})[^`]*$/;
const TABLE_ROW = /^\s*\|.*\|\s*$/;
const HEADING = /^#{1,6}\s+(.*)/;
const TRAILING_DATE = /[([（](\d{4}-\d\d-\d\d)[)\]）]$/;

// Lengths are bounded, so that a line full of opening delimiters takes linear time.
const INLINE = new RegExp(
  [
    /`(?<code>[^`]{1,500})`/,
    /!?\[(?<label>[^[\]\n]{1,300})\]\((?<target>(?:[^\s()]|\([^\s()]{0,99}\)){1,2000})\)/,
    /(?<bareUrl>https?:\/\/(?:[^\s<>"`*()[\]\u2018-\u201d\u3000-\u303f\uff00-\uffef]|\(\w{0,99}\)){1,2000})/,
    /(?<![\w*])\*\*(?<strong>[^\s*][^*]{0,500})\*\*/,
    /(?<![\w*)])\*(?<em>[^\s*][^*\n]{0,500})(?<!\s)\*(?![\w*])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

/**
 * @param {string} text May end anywhere, as it does while it streams.
 * @param {Set<string>} allowedUrls The only URLs that become links.
 * @returns {HTMLElement[]}
 */
function renderMarkdown(text, allowedUrls, depth = 0) {
  const lines = text.split(/\r?\n/);
  const blocks = [];
  let position = 0;

  /** @param {(line: string) => boolean} test */
  function takeWhile(test) {
    const start = position;
    while (position < lines.length && test(lines[position])) position++;
    return lines.slice(start, position);
  }

  while (position < lines.length) {
    const line = lines[position++];
    if (!line.trim()) continue;
    const fence = FENCE.exec(line)?.[1];
    const title = HEADING.exec(line)?.[1];
    if (fence) {
      const code = takeWhile((next) => !next.trim().startsWith(fence));
      position++; // The closing fence.
      blocks.push(renderCode(code.join("\n")));
    } else if (LIST_ITEM.test(line) && depth < 6) {
      const rest = takeWhile((next) => continuesList(line, next));
      blocks.push(renderList([line, ...rest], allowedUrls, depth));
    } else if (TABLE_ROW.test(line)) {
      const rest = takeWhile((next) => TABLE_ROW.test(next));
      blocks.push(renderTable([line, ...rest], allowedUrls));
    } else if (title) {
      blocks.push(renderHeading(title, allowedUrls));
    } else {
      const paragraph = [line, ...takeWhile(continuesParagraph)].join("\n");
      blocks.push(el("p", {}, ...renderInline(paragraph, allowedUrls)));
    }
  }
  return blocks;
}

/** @param {string} line */
function continuesParagraph(line) {
  const startsBlock = [FENCE, LIST_ITEM, TABLE_ROW, HEADING].some((pattern) => pattern.test(line));
  return line.trim() !== "" && !startsBlock;
}

/**
 * Whether a line is blank, indented, or an item of the same kind as the list's first.
 * @param {string} firstItem
 * @param {string} line
 */
function continuesList(firstItem, line) {
  if (/^(\s|$)/.test(line)) return true;
  return LIST_ITEM.test(line) && /^\d/.test(line) === /^\s*\d/.test(firstItem);
}

/**
 * @param {string[]} lines Items, and the indented lines that belong to them.
 * @param {Set<string>} allowedUrls
 * @param {number} depth
 */
function renderList(lines, allowedUrls, depth) {
  const [, indent, start] = LIST_ITEM.exec(lines[0]) ?? [];
  /** @type {string[][]} The lines of each item. */
  const items = [];
  for (const line of lines) {
    const item = LIST_ITEM.exec(line);
    if (item && (item[1].length <= indent.length || depth > 3)) items.push([item[3]]);
    else items[items.length - 1].push(line.slice(indent.length).replace(/^\s{1,3}/, ""));
  }
  const list = el(start ? "ol" : "ul", { start });
  for (const item of items) {
    list.append(el("li", {}, ...renderMarkdown(item.join("\n"), allowedUrls, depth + 1)));
  }
  return list;
}

/**
 * @param {string[]} lines The header comes first, with or without a separator row below it.
 * @param {Set<string>} allowedUrls
 */
function renderTable(lines, allowedUrls) {
  const table = el("table");
  for (const [index, line] of lines.entries()) {
    if (index === 1 && /^[\s|:-]+$/.test(line)) continue;
    const row = table.appendChild(el("tr"));
    const betweenBars = line.trim().slice(1, -1);
    for (const cell of betweenBars.split(/(?<!\\)\|/)) {
      const text = cell.trim().replaceAll("\\|", "|");
      row.append(el(index === 0 ? "th" : "td", {}, ...renderInline(text, allowedUrls)));
    }
  }
  return el("div", { class: "table", tabindex: 0 }, table);
}

/**
 * A heading, with its source text in `data-heading`.
 * @param {string} title A post's title ends with its date.
 * @param {Set<string>} allowedUrls
 */
function renderHeading(title, allowedUrls) {
  const [text, date] = title.trim().split(TRAILING_DATE);
  return el(
    "p",
    { class: "heading", "data-heading": text.trim() },
    ...renderInline(text, allowedUrls),
    date && el("small", {}, formatDate(date)),
  );
}

/** @param {string} code */
function renderCode(code) {
  const block = el("pre", {}, el("code", {}, code));
  return el("div", { class: "code", dir: "ltr" }, block, copyButton(say("copy_code"), code));
}

/**
 * @param {string} text
 * @param {Set<string>} allowedUrls
 * @returns {(Node | string)[]}
 */
function renderInline(text, allowedUrls) {
  const nodes = [];
  let position = 0;
  for (const match of text.matchAll(INLINE)) {
    const { code, label, target, bareUrl, strong, em } = match.groups ?? {};
    nodes.push(text.slice(position, match.index));
    position = match.index + match[0].length;
    if (code) {
      nodes.push(el("code", {}, code));
    } else if (strong || em) {
      nodes.push(el(em ? "em" : "strong", {}, ...renderInline(strong ?? em, allowedUrls)));
    } else if (target) {
      const href = resolveUrl(target);
      nodes.push(allowedUrls.has(href) ? link(href, label) : `${label} (${target})`);
    } else {
      nodes.push(...renderBareUrl(bareUrl, allowedUrls));
    }
  }
  return [...nodes, text.slice(position)];
}

/**
 * @param {string} text A URL, and perhaps the rest of a sentence.
 * @param {Set<string>} allowedUrls
 */
function renderBareUrl(text, allowedUrls) {
  // Chinese puts no space after a URL.
  const candidates = [text, text.split(/\p{Script=Han}/u)[0]].map(trimPunctuation);
  const url = candidates.find((candidate) => allowedUrls.has(resolveUrl(candidate)));
  return url ? [link(resolveUrl(url), url), text.slice(url.length)] : [text];
}

/** @param {string} url */
function trimPunctuation(url) {
  return url.replace(/[.,;:!?']{1,9}$/, "");
}

/**
 * The URLs that are written in a Markdown text.
 * @param {string} text
 * @returns {string[]}
 */
function findUrls(text) {
  const urls = [];
  for (const match of text.matchAll(INLINE)) {
    const { code, target, bareUrl, strong, em } = match.groups ?? {};
    if (target) urls.push(target);
    else if (bareUrl) urls.push(trimPunctuation(bareUrl));
    else urls.push(...findUrls(code ?? strong ?? em));
  }
  return urls;
}

/**
 * The text that a piece of Markdown shows.
 * @param {string} markdown
 */
function stripMarkdown(markdown) {
  const allowedUrls = new Set(findUrls(markdown).map(resolveUrl).filter(Boolean));
  const blocks = renderMarkdown(markdown, allowedUrls);
  return blocks.map((block) => block.textContent).join(" ");
}
