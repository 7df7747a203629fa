// The widget's language. Its sentences are in the service's catalogues.

const LOCALE = localeOf(options.lang || document.documentElement.lang || navigator.language);
/** The catalogue that fits best, or "" for the site's own language. */
const LANGUAGE =
  [
    `${LOCALE.language}-${LOCALE.region}`,
    `${LOCALE.language}-${LOCALE.script}`,
    LOCALE.language,
  ].find((tag) => tag in CATALOGUES) ?? "";
const DIRECTION = /Arab|Hebr|Thaa|Syrc|Nkoo|Adlm/.test(LOCALE.script ?? "") ? "rtl" : "ltr";
/** @type {Record<string, string>} By `table.key`. Each part brings the rest with it. */
const SENTENCES = { ...CATALOGUES[LANGUAGE] };

/**
 * The locale with its likely script, so that `zh-TW` finds `zh-Hant`.
 * @param {string} tag
 */
function localeOf(tag) {
  try {
    return new Intl.Locale(tag.trim().replaceAll("_", "-")).maximize();
  } catch {
    return new Intl.Locale("und");
  }
}

/**
 * @param {string} key Of the table `widget`.
 * @param {Record<string, unknown>} [values] They take the places of `{name}`.
 */
const say = (key, values = {}) =>
  SENTENCES[`widget.${key}`].replace(/\{(\w+)\}/g, (whole, name) => String(values[name] ?? whole));

/** @param {number} seconds */
function inTime(seconds) {
  if (!(seconds > 0)) return say("later");
  const words = new Intl.RelativeTimeFormat(LANGUAGE || "en");
  if (seconds < 120) return words.format(seconds, "second");
  if (seconds < 7200) return words.format(Math.ceil(seconds / 60), "minute");
  return words.format(Math.ceil(seconds / 3600), "hour");
}

/**
 * A page's date as the visitor writes it.
 * @param {string} date Starts with YYYY-MM-DD.
 */
function dayOf(date) {
  const day = new Date(date.slice(0, 10));
  if (Number.isNaN(day.getTime())) return date;
  return day.toLocaleDateString(LANGUAGE || undefined, { dateStyle: "medium", timeZone: "UTC" });
}
