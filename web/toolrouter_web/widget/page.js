// What the widget learns from the page that embeds it.

const script = /** @type {HTMLScriptElement} */ (
  document.currentScript ?? document.querySelector('script[src*="widget.js"]')
);
const options = script.dataset;
const SERVICE = new URL(".", script.src).href;
const LANGUAGE = /^zh/i.test(options.lang || document.documentElement.lang || navigator.language)
  ? "zh"
  : "en";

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
 * @param {unknown} value
 */
function remember(name, value) {
  try {
    sessionStorage.setItem(`toolrouter:${SERVICE}:${name}`, JSON.stringify(value));
  } catch {
    // Storage is blocked or full, so the conversation lasts as long as the page.
  }
}

/**
 * Take the owner's colour, and keep to the page's light or dark scheme, or else the system's.
 * @param {HTMLElement} root
 */
function dress(root) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const follow = () => {
    const page = getComputedStyle(document.documentElement).colorScheme;
    const scheme = options.theme ?? page;
    const dark = scheme.includes("dark");
    root.classList.toggle("dark", dark === scheme.includes("light") ? system.matches : dark);
  };
  follow();
  system.addEventListener("change", follow);
  new MutationObserver(follow).observe(document.documentElement, { attributes: true });
  if (options.color && CSS.supports("color", options.color)) {
    root.style.setProperty("--accent", options.color);
    root.style.setProperty("--on-accent", inkOn(options.color));
  }
}

/**
 * Black or white, whichever has more contrast with the colour. A canvas reads any CSS notation.
 * @param {string} color
 */
function inkOn(color) {
  const canvas = document.createElement("canvas").getContext("2d");
  if (!canvas) return "#fff";
  canvas.fillStyle = color;
  canvas.fillRect(0, 0, 1, 1);
  const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map(
    (part) => ((part / 255 + 0.055) / 1.055) ** 2.4,
  );
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000" : "#fff";
}
