// The widget's language. Its messages come from the service's catalogues.

const LOCALE = parseLocale(options.lang || document.documentElement.lang || navigator.language);
/** The tag of the catalogue that fits best, or "" for the site's own language. */
const CATALOGUE =
  [
    `${LOCALE.language}-${LOCALE.region}`,
    `${LOCALE.language}-${LOCALE.script}`,
    LOCALE.language,
  ].find((tag) => tag in CATALOGUES) ?? "";
/** The language that the service is told, whether or not it has a catalogue. */
const PAGE_LANGUAGE = CATALOGUE || LOCALE.language;
const DIRECTION = /Arab|Hebr|Thaa|Syrc|Nkoo|Adlm/.test(LOCALE.script ?? "") ? "rtl" : "ltr";
/** @type {Record<string, string>} By `table.key`. The chat and the search add theirs as they load. */
const MESSAGES = { ...CATALOGUES[CATALOGUE] };

/**
 * The locale with its likely script, so that `zh-TW` finds `zh-Hant`.
 * @param {string} tag
 */
function parseLocale(tag) {
  try {
    return new Intl.Locale(tag.trim().replaceAll("_", "-")).maximize();
  } catch {
    return new Intl.Locale("und");
  }
}

/**
 * A message of the catalogue's `widget` table, with its `{placeholders}` filled.
 * @param {string} key
 * @param {Record<string, unknown>} [values]
 */
function say(key, values = {}) {
  const message = MESSAGES[`widget.${key}`];
  return message.replace(/\{(\w+)\}/g, (placeholder, name) => String(values[name] ?? placeholder));
}

/**
 * A wait in words, such as "in 5 minutes".
 * @param {number} seconds
 */
function formatWait(seconds) {
  if (!(seconds > 0)) return say("later");
  const formatter = new Intl.RelativeTimeFormat(CATALOGUE || "en");
  if (seconds < 120) return formatter.format(seconds, "second");
  if (seconds < 7200) return formatter.format(Math.ceil(seconds / 60), "minute");
  return formatter.format(Math.ceil(seconds / 3600), "hour");
}

/**
 * A page's date in the visitor's format.
 * @param {string} date Starts with YYYY-MM-DD.
 */
function formatDate(date) {
  const day = new Date(date.slice(0, 10));
  if (Number.isNaN(day.getTime())) return date;
  return day.toLocaleDateString(CATALOGUE || undefined, { dateStyle: "medium", timeZone: "UTC" });
}
