// The widget's element, and how it takes on the page's look.

const host = document.createElement("toolrouter-chat");
const shadow = host.attachShadow({ mode: "open" });
const root = shadow.appendChild(el("div", { class: "root", lang: LANGUAGE, dir: DIRECTION }));

/**
 * A strict `style-src` refuses a style element, even in a shadow root, but not an adopted sheet.
 * @param {string} styles
 */
function adopt(styles) {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(styles);
  shadow.adoptedStyleSheets = [...shadow.adoptedStyleSheets, sheet];
}

/** Take the owner's colour, and keep to the page's light or dark scheme, or else the system's. */
function dress() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const color = options.color && CSS.supports("color", options.color) ? options.color : "";
  const follow = () => {
    const page = getComputedStyle(document.documentElement).colorScheme;
    const scheme = options.theme ?? page;
    const dark = scheme.includes("dark");
    root.classList.toggle("dark", dark === scheme.includes("light") ? system.matches : dark);
    // The colour may be a variable of the page's, which only a computed style resolves.
    if (color) root.style.setProperty("--on-accent", inkOn(getComputedStyle(root).borderTopColor));
  };
  root.style.setProperty("--accent", color);
  follow();
  addEventListener("load", follow);
  system.addEventListener("change", follow);
  new MutationObserver(follow).observe(document.documentElement, { attributes: true });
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
