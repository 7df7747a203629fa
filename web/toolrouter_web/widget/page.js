// What the widget reads from the page that embeds it, and what it stores in the tab.

const script = /** @type {HTMLScriptElement} */ (
  document.currentScript ?? document.querySelector('script[src*="widget.js"]')
);
const options = script.dataset;
const SERVICE_URL = new URL(".", script.src).href;

/**
 * The absolute URL for a link, or "" unless it is http(s). A path from the root is below `data-site`.
 * @param {string | undefined} address
 */
function resolveUrl(address) {
  if (!address) return "";
  try {
    let url = new URL(address, location.href);
    if (options.site && /^\/(?![/\\])/.test(address)) {
      const site = new URL(options.site.replace(/\/?$/, "/"), location.href);
      url = new URL(`.${address}`, site);
    }
    return /^https?:$/.test(url.protocol) ? url.href : "";
  } catch {
    return "";
  }
}

/** This page as the index knows it: by its path below `data-site`, or else by its URL. */
function currentPage() {
  const url = location.href.split("#")[0].slice(0, 2000);
  const site = options.site && resolveUrl("/");
  return site && url.startsWith(site) ? url.slice(site.length - 1) : url;
}

/**
 * The page's elements that match a selector. A missing or malformed selector matches nothing.
 * @param {string | undefined} selector
 */
function queryAll(selector) {
  try {
    return selector ? [...document.querySelectorAll(selector)] : [];
  } catch {
    return [];
  }
}

/**
 * The value that this tab stored under the name, or null.
 * @param {string} name
 * @returns {any}
 */
function readStored(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`toolrouter:${SERVICE_URL}:${name}`) ?? "null");
  } catch {
    return null;
  }
}

/**
 * Store a value until the tab closes.
 * @param {string} name
 * @param {unknown} value Null erases it.
 */
function writeStored(name, value) {
  const key = `toolrouter:${SERVICE_URL}:${name}`;
  try {
    if (value === null) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // Storage is blocked or full, so the conversation lasts as long as the page.
  }
}
