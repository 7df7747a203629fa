// Puts the widget on the page, and gives the page `window.toolrouter`.
// scripts.py defines `VERSION`, `CATALOGUES` and `shared`, and calls `start`.

const launcher = iconButton("chat", say("open"), () => openChat(), "launcher primary");
const trouble = el("p", { class: "trouble", role: "alert" });
/** @type {{chat?: Promise<Placement>, search?: Promise<unknown>, failures: number}} */
const parts = { failures: 0 };

/**
 * Fetch the rest of the widget, and set it up. Without it, the visitor is told so.
 * @param {"chat" | "search"} name
 * @returns {Promise<any>}
 */
function loadPart(name) {
  // A browser never asks twice for a module, even one that failed, so the address changes.
  const query = `language=${LANGUAGE}&version=${VERSION}.${parts.failures}`;
  trouble.remove();
  return (parts[name] ??= import(`${SERVICE}widget/${name}.js?${query}`).then(
    (module) => module.default(shared())(),
    (error) => {
      parts[name] = undefined;
      parts.failures++;
      trouble.textContent = say("unreachable");
      root.append(trouble);
      console.warn(
        `toolrouter: cannot load from ${SERVICE}. Is it running, and in \`script-src\`?`,
      );
      throw error;
    },
  ));
}

/** @returns {Promise<Placement | undefined>} Nothing when it cannot be loaded. */
const loadChat = () => loadPart("chat").catch(console.warn);

async function openChat() {
  const chat = await loadChat();
  chat?.open();
  return chat;
}

/**
 * What a selector in an attribute matches. A malformed one matches nothing.
 * @param {string | undefined} selector
 */
function matching(selector) {
  try {
    return selector ? [...document.querySelectorAll(selector)] : [];
  } catch {
    return [];
  }
}

async function mount() {
  const inline = matching(options.target).length > 0;
  if (options.target && !inline) {
    console.warn(`toolrouter: nothing matches data-target="${options.target}", so it floats.`);
  }
  const place = () => (inline ? matching(options.target)[0] : document.body)?.append(host);
  // The page cannot see that these keys go to a text field, and would take them for its shortcuts.
  for (const type of ["keydown", "keypress", "keyup"]) {
    root.addEventListener(type, (event) => event.stopPropagation());
  }
  launcher.setAttribute("aria-haspopup", "dialog");
  if (!inline) root.append(launcher);
  root.classList.toggle("left", options.side === "left");
  host.toggleAttribute("inline", inline);
  place();
  dress();
  listenForSearch();
  showCited();
  addEventListener("hashchange", showCited);

  // Turbo, htmx and the like swap the body, and may bring back an empty copy of the element.
  new MutationObserver(async () => {
    if (host.isConnected) return;
    for (const copy of matching(host.localName)) copy.remove();
    place();
    showCited();
    if (host.isConnected) (await parts.chat)?.moved();
  }).observe(document.documentElement, { childList: true, subtree: true });

  if (inline || recall("open")) (await loadChat())?.reveal();
}

function start() {
  const page = /** @type {any} */ (window);
  // The tag was pasted twice, or came again with a new body, perhaps for another visitor.
  if (page.toolrouter?.ask) {
    dispatchEvent(new CustomEvent("toolrouter:tag", { detail: options.token ?? "" }));
    return;
  }
  addEventListener("toolrouter:tag", (/** @type {any} */ { detail: token }) => {
    if (token !== (options.token ?? "")) options.token = token;
  });
  identity.source = page.toolrouter?.getToken;
  const parsed = new Promise((ready) => {
    if (document.readyState !== "loading") ready(null);
    else addEventListener("DOMContentLoaded", ready);
  });
  const mounted = parsed.then(mount);

  /** @param {string | null | undefined} token */
  async function setToken(token) {
    // Whoever uses this tab next must not find what the last visitor said.
    if (token === null && identity.token) remember(visitor(), null);
    identity.token = token ?? "";
    await mounted;
    await (await parts.chat)?.conversation.identify();
  }
  new MutationObserver(() => setToken(options.token)).observe(script, {
    attributeFilter: ["data-token"],
  });

  page.toolrouter = {
    open: async () => void (await mounted.then(openChat)),
    close: async () => (await mounted.then(() => parts.chat))?.close(),
    /** @param {string} [text] */
    search: (text) => mounted.then(() => openSearch(text)),
    setToken,
    /** @param {string} question */
    async ask(question) {
      const chat = await mounted.then(openChat);
      if (question?.trim()) await chat?.conversation.ask(question);
    },
    async reset() {
      const chat = await mounted.then(loadChat);
      await chat?.conversation.identify();
      chat?.conversation.reset();
    },
    /** @param {string} text */
    async notify(text, label = "") {
      const chat = await mounted.then(loadChat);
      chat?.reveal();
      await chat?.conversation.identify();
      chat?.conversation.add({ text: String(text), notice: String(label) });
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
