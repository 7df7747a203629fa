// What the widget learns from the page that embeds it.

const script = /** @type {HTMLScriptElement} */ (
  document.currentScript ?? document.querySelector('script[src*="widget.js"]')
);
const options = script.dataset;
const SERVICE = new URL(".", script.src).href;

/**
 * The address as a link may hold it, or "" unless it is http(s).
 * @param {string} address
 */
function resolve(address) {
  if (!address) return "";
  try {
    const site = /^\/(?![/\\])/.test(address) && options.site?.replace(/\/?$/, "/");
    const url = site
      ? new URL("." + address, new URL(site, location.href))
      : new URL(address, location.href);
    return /^https?:$/.test(url.protocol) ? url.href : "";
  } catch {
    return "";
  }
}

/** This page, as the index knows it: below `data-site` by its path, else by its address. */
function currentPage() {
  const address = location.href.split("#")[0].slice(0, 2000);
  const site = options.site && resolve("/");
  return site && address.startsWith(site) ? address.slice(site.length - 1) : address;
}

/**
 * What this tab stored under the name, or null.
 * @param {string} name
 * @returns {any}
 */
function recall(name) {
  try {
    return JSON.parse(sessionStorage.getItem(`toolrouter:${SERVICE}:${name}`) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {string} name
 * @param {unknown} value Null erases it.
 */
function remember(name, value) {
  try {
    const key = `toolrouter:${SERVICE}:${name}`;
    if (value === null) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // Storage is blocked or full, so the conversation lasts as long as the page.
  }
}
