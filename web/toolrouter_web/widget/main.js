// Puts the widget on the page, and gives the page `window.toolrouter`.
// scripts.py defines `VERSION`, `CATALOGUES` and `sharedNames`, and calls `start`.

const launcher = iconButton("chat", say("open"), () => openChat(), "launcher primary");
const loadError = el("p", { class: "load-error", role: "alert" });
/** @type {{chat?: Promise<Placement>, search?: Promise<unknown>, failures: number}} */
const parts = { failures: 0 };

/**
 * Import the chat or the search dialog, once, and set it up. A failure is shown to the visitor.
 * @param {"chat" | "search"} name
 * @returns {Promise<any>}
 */
function loadPart(name) {
  /** @param {Error} error */
  function onFailure(error) {
    parts[name] = undefined;
    parts.failures++;
    loadError.textContent = say("unreachable");
    root.append(loadError);
    console.warn(
      `toolrouter: cannot load from ${SERVICE_URL}. Is it running, and in \`script-src\`?`,
    );
    throw error;
  }

  // A browser caches even a failed import, so each attempt needs a URL of its own.
  const query = `language=${CATALOGUE}&version=${VERSION}.${parts.failures}`;
  loadError.remove();
  parts[name] ??= import(`${SERVICE_URL}widget/${name}.js?${query}`).then(
    (module) => module.default(sharedNames()),
    onFailure,
  );
  return parts[name];
}

/** @returns {Promise<Placement | undefined>} Undefined when it cannot be loaded. */
const loadChat = () => loadPart("chat").catch(console.warn);

async function openChat() {
  const chat = await loadChat();
  chat?.open();
  return chat;
}

async function mount() {
  const isInline = queryAll(options.target).length > 0;
  if (options.target && !isInline) {
    console.warn(`toolrouter: nothing matches data-target="${options.target}", so it floats.`);
  }

  function attach() {
    const parent = isInline ? queryAll(options.target)[0] : document.body;
    parent?.append(host);
    revealTarget();
  }

  // The page cannot see that these keys go to a text field, and would take them for its shortcuts.
  for (const type of ["keydown", "keypress", "keyup"]) {
    root.addEventListener(type, (event) => event.stopPropagation());
  }
  launcher.setAttribute("aria-haspopup", "dialog");
  if (!isInline) root.append(launcher);
  root.classList.toggle("left", options.side === "left");
  host.toggleAttribute("inline", isInline);
  attach();
  applyTheme();
  listenForSearch();
  addEventListener("hashchange", revealTarget);

  // Turbo, htmx and the like swap the body, and may restore an empty copy of the host element.
  new MutationObserver(async () => {
    if (host.isConnected) return;
    for (const copy of queryAll(host.localName)) copy.remove();
    attach();
    if (host.isConnected) (await parts.chat)?.reattached();
  }).observe(document.documentElement, { childList: true, subtree: true });

  if (isInline || readStored("open")) (await loadChat())?.show();
}

/**
 * The object that the page knows as `window.toolrouter`.
 * @param {Promise<void>} mounted
 */
function scriptApi(mounted) {
  /** @param {string | null | undefined} token */
  async function setToken(token) {
    // Whoever uses this tab next must not find what the last visitor said.
    if (token === null && identity.token) writeStored(visitorKey(), null);
    identity.token = token ?? "";
    await mounted;
    const chat = await parts.chat;
    await chat?.conversation.syncVisitor();
  }

  return {
    async open() {
      await mounted.then(openChat);
    },
    async close() {
      await mounted;
      const chat = await parts.chat;
      chat?.close();
    },
    /** @param {string} [text] */
    async search(text) {
      await mounted;
      await openSearch(text);
    },
    /** @param {string} question */
    async ask(question) {
      const chat = await mounted.then(openChat);
      if (question?.trim()) await chat?.conversation.ask(question);
    },
    async reset() {
      const chat = await mounted.then(loadChat);
      await chat?.conversation.syncVisitor();
      chat?.conversation.reset();
    },
    /** @param {string} text */
    async notify(text, label = "") {
      const chat = await mounted.then(loadChat);
      chat?.show();
      await chat?.conversation.syncVisitor();
      chat?.conversation.addTurn({ text: String(text), notice: String(label) });
    },
    setToken,
    get getToken() {
      return identity.getToken;
    },
    set getToken(getToken) {
      identity.getToken = getToken;
      setToken(options.token);
    },
  };
}

function start() {
  const globals = /** @type {any} */ (window);
  // The tag was pasted twice, or came again with a new body. The first copy gets the new token.
  if (globals.toolrouter?.ask) {
    dispatchEvent(new CustomEvent("toolrouter:tag", { detail: options.token ?? "" }));
    return;
  }
  addEventListener("toolrouter:tag", (/** @type {any} */ { detail: token }) => {
    if (token !== (options.token ?? "")) options.token = token;
  });

  const domReady = new Promise((resolve) => {
    if (document.readyState === "loading") addEventListener("DOMContentLoaded", resolve);
    else resolve(null);
  });
  const mounted = domReady.then(mount);
  const api = scriptApi(mounted);
  identity.getToken = globals.toolrouter?.getToken;
  globals.toolrouter = api;
  const tokenObserver = new MutationObserver(() => api.setToken(options.token));
  tokenObserver.observe(script, { attributeFilter: ["data-token"] });
  mounted.then(() => dispatchEvent(new Event("toolrouter:ready")));
}
