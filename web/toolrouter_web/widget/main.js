// Puts the widget on the page, and gives the page `window.toolrouter`.

const TAG = "toolrouter-chat";

function findTarget() {
  if (!options.target) return null;
  try {
    const target = document.querySelector(options.target);
    if (target) return target;
  } catch {
    // A malformed selector matches nothing.
  }
  console.warn(
    `toolrouter: nothing matches data-target="${options.target}", so the widget floats.`,
  );
  return null;
}

function mount() {
  const host = document.createElement(TAG);
  const shadow = host.attachShadow({ mode: "open" });
  const root = el("div", { class: "root", lang: LANGUAGE === "zh" ? "zh-CN" : "en" });
  // A strict `style-src` refuses a style element, even in a shadow root, but not an adopted sheet.
  const sheet = new CSSStyleSheet();
  // @ts-expect-error: `widget_script` defines it, from styles.css.
  sheet.replaceSync(STYLES);
  shadow.adoptedStyleSheets = [sheet];
  shadow.append(root);
  // The page cannot see that these keys go to a text field, and would take them for its shortcuts.
  for (const type of ["keydown", "keypress", "keyup"]) {
    root.addEventListener(type, (event) => event.stopPropagation());
  }
  const target = findTarget();
  host.toggleAttribute("inline", !!target);
  (target ?? document.body).append(host);
  dress(root);

  const placement = target ? placeInline(root) : placeFloating(root);
  const { conversation } = placement;
  addEventListener("pagehide", () => conversation.stop("cut"));
  // The back button may revive this page after the conversation went on in another.
  addEventListener(
    "pageshow",
    (event) => event.persisted && conversation.visitor && conversation.load(),
  );
  return placement;
}

function start() {
  const page = /** @type {any} */ (window);
  identity.source = page.toolrouter?.getToken;
  const parsed = new Promise((ready) => {
    if (document.readyState !== "loading") ready(null);
    else addEventListener("DOMContentLoaded", ready);
  });
  const mounted = parsed.then(mount);

  /** @param {string | null | undefined} token */
  async function setToken(token) {
    identity.token = token ?? "";
    const { conversation } = await mounted;
    if (conversation.visitor) await conversation.identify();
  }
  new MutationObserver(() => setToken(options.token)).observe(script, {
    attributeFilter: ["data-token"],
  });

  page.toolrouter = {
    open: async () => (await mounted).open(),
    close: async () => (await mounted).close(),
    setToken,
    /** @param {string} question */
    async ask(question) {
      const { open, conversation } = await mounted;
      open();
      if (question?.trim()) await conversation.ask(question.trim());
    },
    async reset() {
      const { conversation } = await mounted;
      await conversation.identify();
      conversation.reset();
    },
    /** @param {string} text */
    async notify(text, label = "") {
      const { reveal, conversation } = await mounted;
      reveal();
      await conversation.identify();
      conversation.add({ text: String(text), notice: String(label) });
    },
    get getToken() {
      return identity.source;
    },
    set getToken(source) {
      identity.source = source;
      setToken(options.token);
    },
  };
  mounted.then(() => dispatchEvent(new Event("toolrouter:ready")));
}

// A tag that was pasted twice must not make two widgets.
const waiting = document.readyState === "loading" && /** @type {any} */ (window).toolrouter?.ask;
if (!waiting && !document.querySelector(TAG)) start();
