// The Markdown that answers use, as DOM nodes. Whatever it does not know stays as written.

const ITEM = /^(\s*)(?:[-*+•]|(\d{1,9})[.)])\s+(.*)/;
const FENCE = /^\s*(`{3,})[^`]*$/;
const ROW = /^\s*\|.*\|\s*$/;
const HEADING = /^#{1,6}\s+(.*)/;
const DATED = /[([（](\d{4}-\d\d-\d\d)[)\]）]$/;

// Lengths are bounded, so that a line full of opening marks takes linear time.
const INLINE = new RegExp(
  [
    /`(?<code>[^`]{1,500})`/,
    /!?\[(?<label>[^[\]\n]{1,300})\]\((?<target>(?:[^\s()]|\([^\s()]{0,99}\)){1,2000})\)/,
    /(?<bare>https?:\/\/(?:[^\s<>"`*()[\]\u2018-\u201d\u3000-\u303f\uff00-\uffef]|\(\w{0,99}\)){1,2000})/,
    /(?<![\w*])\*\*(?<strong>[^\s*][^*]{0,500})\*\*/,
    /(?<![\w*)])\*(?<em>[^\s*][^*\n]{0,500})(?<!\s)\*(?![\w*])/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

/**
 * A bare address without the punctuation of the sentence that it ends.
 * @param {string} bare
 */
const trimmed = (bare) => bare.replace(/[.,;:!?']{1,9}$/, "");

/**
 * The addresses written in a tool's result.
 * @param {string} text
 * @returns {string[]}
 */
const addressesIn = (text) =>
  [...text.matchAll(INLINE)].flatMap(({ groups: { target, bare, code, strong, em } = {} }) =>
    target || bare ? [target ?? trimmed(bare)] : addressesIn(code ?? strong ?? em),
  );

/**
 * @param {string} text
 * @param {Set<string>} allowed The only addresses that become links.
 * @returns {(Node | string)[]}
 */
function inline(text, allowed) {
  const nodes = [];
  let end = 0;
  for (const match of text.matchAll(INLINE)) {
    const { code, label, target, bare, strong, em } = match.groups ?? {};
    nodes.push(text.slice(end, match.index));
    end = match.index + match[0].length;
    if (code) nodes.push(el("code", {}, code));
    else if (strong || em)
      nodes.push(el(em ? "em" : "strong", {}, ...inline(strong ?? em, allowed)));
    else if (target) {
      const href = resolve(target);
      nodes.push(allowed.has(href) ? link(href, label) : `${label} (${target})`);
    } else {
      // Chinese puts no space after an address.
      const readings = [trimmed(bare), trimmed(bare.split(/\p{Script=Han}/u)[0])];
      const address = readings.find((reading) => allowed.has(resolve(reading))) ?? "";
      nodes.push(address && link(resolve(address), address), bare.slice(address.length));
    }
  }
  return [...nodes, text.slice(end)];
}

/**
 * @param {string[]} lines Items, and the indented lines that belong to them.
 * @param {Set<string>} allowed
 * @param {number} depth
 */
function list(lines, allowed, depth) {
  const [, margin, number] = ITEM.exec(lines[0]) ?? [];
  /** @type {string[][]} */
  const items = [];
  for (const line of lines) {
    const item = ITEM.exec(line);
    if (item && (item[1].length <= margin.length || depth > 3)) items.push([item[3]]);
    else items[items.length - 1].push(line.slice(margin.length).replace(/^\s{1,3}/, ""));
  }
  const entries = items.map((item) =>
    el("li", {}, ...markdown(item.join("\n"), allowed, depth + 1)),
  );
  return el(number ? "ol" : "ul", { start: number }, ...entries);
}

/**
 * @param {string[]} lines The header comes first, with or without a rule below it.
 * @param {Set<string>} allowed
 */
function table(lines, allowed) {
  const rows = lines
    .filter((line, index) => index !== 1 || !/^[\s|:-]+$/.test(line))
    .map((line, index) => {
      const cells = line
        .trim()
        .slice(1, -1)
        .split(/(?<!\\)\|/);
      const texts = cells.map((cell) => cell.trim().replaceAll("\\|", "|"));
      return el(
        "tr",
        {},
        ...texts.map((text) => el(index ? "td" : "th", {}, ...inline(text, allowed))),
      );
    });
  return el("div", { class: "table", tabindex: 0 }, el("table", {}, ...rows));
}

/**
 * @param {string} title That of a post ends in its date.
 * @param {Set<string>} allowed
 */
function heading(title, allowed) {
  const [words, date] = title.trim().split(DATED);
  const day = date && el("small", {}, dayOf(date));
  return el("p", { class: "heading" }, ...inline(words, allowed), day);
}

/** @param {string} code */
const codeBlock = (code) =>
  el(
    "div",
    { class: "code", dir: "ltr" },
    el("pre", {}, el("code", {}, code)),
    copyButton(say("copy_code"), code),
  );

/**
 * @param {string} text May stop anywhere, as it does while it streams.
 * @param {Set<string>} allowed
 * @returns {HTMLElement[]}
 */
function markdown(text, allowed, depth = 0) {
  const lines = text.split(/\r?\n/);
  const blocks = [];
  let at = 0;
  const takeWhile = (/** @type {(line: string) => unknown} */ fits) => {
    const start = at;
    while (at < lines.length && fits(lines[at])) at++;
    return lines.slice(start, at);
  };
  const isProse = (/** @type {string} */ line) =>
    line.trim() && ![FENCE, ITEM, ROW, HEADING].some((pattern) => pattern.test(line));

  while (at < lines.length) {
    const line = lines[at];
    const fence = FENCE.exec(line)?.[1];
    const item = depth < 6 && ITEM.exec(line);
    if (!line.trim()) at++;
    else if (fence) {
      at++;
      blocks.push(codeBlock(takeWhile((next) => !next.trim().startsWith(fence)).join("\n")));
      at++;
    } else if (item) {
      const alike = (/** @type {string} */ next) =>
        ITEM.test(next) && /^\d/.test(next) === !!item[2];
      blocks.push(
        list(
          takeWhile((next) => next === line || /^(\s|$)/.test(next) || alike(next)),
          allowed,
          depth,
        ),
      );
    } else if (ROW.test(line))
      blocks.push(
        table(
          takeWhile((next) => ROW.test(next)),
          allowed,
        ),
      );
    else {
      at++;
      const title = HEADING.exec(line)?.[1];
      if (title) blocks.push(heading(title, allowed));
      else blocks.push(el("p", {}, ...inline([line, ...takeWhile(isProse)].join("\n"), allowed)));
    }
  }
  return blocks;
}
