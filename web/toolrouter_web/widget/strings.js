// Small text helpers of the chat.

/**
 * Whether two texts are equal but for letter case and spacing.
 * @param {string} first
 * @param {string} second
 */
function isSameText(first, second) {
  return normalizeText(first) === normalizeText(second);
}

/** @param {string} text */
function normalizeText(text) {
  return collapseSpaces(text).toLowerCase();
}

/** @param {string} text */
function collapseSpaces(text) {
  return text.replace(/\s+/g, " ").trim();
}

/**
 * @param {string} text
 * @param {number} length
 */
function truncate(text, length) {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}

/**
 * The text before its last blank line, and the text after it.
 * @param {string} text
 */
function splitLastParagraph(text) {
  const index = text.trimEnd().lastIndexOf("\n\n");
  return index < 0 ? ["", text] : [text.slice(0, index), text.slice(index + 2)];
}

/**
 * A name from code as words: `order_status` gives "Order status".
 * @param {string} name
 */
function humanize(name) {
  return name.replace(/[_-]+/g, " ").replace(/^./, (first) => first.toUpperCase());
}

/** @param {string} name */
function toolLabel(name) {
  return MESSAGES[`tool_names.${name}`] ?? humanize(name);
}

/** @param {string} name */
function argumentLabel(name) {
  return MESSAGES[`argument_names.${name}`] ?? humanize(name);
}

/**
 * An argument's value as the visitor reads it.
 * @param {unknown} value
 */
function formatValue(value) {
  if (typeof value === "boolean") return say(value ? "yes" : "no");
  return typeof value === "string" ? value : JSON.stringify(value);
}
