// The widget's host element, and how it takes on the page's colours.

const host = document.createElement("toolrouter-chat");
const shadow = host.attachShadow({ mode: "open" });
const root = shadow.appendChild(el("div", { class: "root", lang: CATALOGUE, dir: DIRECTION }));

/**
 * Add a style sheet. A strict `style-src` refuses a style element, even in a shadow root, but not
 * an adopted sheet.
 * @param {string} css
 */
function addStyles(css) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(css);
  shadow.adoptedStyleSheets = [...shadow.adoptedStyleSheets, sheet];
}

/** Use the owner's colour, and follow the page's light or dark scheme, or else the system's. */
function applyTheme() {
  const systemDark = matchMedia("(prefers-color-scheme: dark)");
  const color = options.color && CSS.supports("color", options.color) ? options.color : "";

  function update() {
    const scheme = options.theme ?? getComputedStyle(document.documentElement).colorScheme;
    const namesOneScheme = scheme.includes("dark") !== scheme.includes("light");
    root.classList.toggle("dark", namesOneScheme ? scheme.includes("dark") : systemDark.matches);
    if (!color) return;
    // The colour may be a CSS variable. The root's border has it, so its computed style resolves it.
    const accent = getComputedStyle(root).borderTopColor;
    root.style.setProperty("--on-accent", contrastingColor(accent));
  }

  root.style.setProperty("--accent", color);
  update();
  addEventListener("load", update);
  systemDark.addEventListener("change", update);
  new MutationObserver(update).observe(document.documentElement, { attributes: true });
}

/**
 * Black or white, whichever has more contrast with the colour. A canvas parses any CSS notation.
 * @param {string} color
 */
function contrastingColor(color) {
  const canvas = document.createElement("canvas").getContext("2d");
  if (!canvas) return "#fff";
  canvas.fillStyle = color;
  canvas.fillRect(0, 0, 1, 1);
  const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map(
    (channel) => ((channel / 255 + 0.055) / 1.055) ** 2.4,
  );
  const luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  return luminance > 0.179 ? "#000" : "#fff";
}
