// The page at `/`: signs the owner in, shows their reminders, and completes the snippets to paste.
// It runs before widget.js, which replaces `window.toolrouter` and keeps its `getToken`.
(() => {
  "use strict";
  const globals = /** @type {any} */ (window);
  const ROOT_URL = new URL(".", /** @type {HTMLScriptElement} */ (document.currentScript).src);
  const TOKEN_KEY = `toolrouter:${ROOT_URL.pathname}:owner`;
  const POLICY_VIOLATION = 1008; // A WebSocket close code.

  let token = "";
  /** @type {WebSocket | undefined} */
  let socket;
  let reconnectTimer = 0;

  function storedToken() {
    try {
      return localStorage.getItem(TOKEN_KEY) ?? "";
    } catch {
      return "";
    }
  }

  /** @param {string} newToken Empty to sign out. */
  function setToken(newToken) {
    token = newToken;
    document.getElementById("sign-in")?.toggleAttribute("hidden", !!token);
    try {
      if (token) localStorage.setItem(TOKEN_KEY, token);
      else localStorage.removeItem(TOKEN_KEY);
    } catch {
      // Storage is blocked, so the token lasts as long as the page.
    }
  }

  /** Remove `#token=` from the URL, where a bookmark would give it away, and return its value. */
  function takeTokenFromUrl() {
    const value = /^#token=(.*)/.exec(location.hash)?.[1];
    if (value === undefined) return undefined;
    history.replaceState(null, "", location.pathname + location.search);
    try {
      return decodeURIComponent(value);
    } catch {
      return value;
    }
  }

  /** @param {{text: string, reminder: {due: string}}} frame */
  function showReminder({ text, reminder }) {
    const due = new Date(reminder.due).toLocaleString([], {
      dateStyle: "medium",
      timeStyle: "short",
    });
    globals.toolrouter.notify(text, due);
    // The tab is likely to be in the background when a reminder comes.
    if (document.hidden && !document.title.startsWith("● ")) document.title = `● ${document.title}`;
  }

  function disconnect() {
    clearTimeout(reconnectTimer);
    if (socket) socket.onclose = null;
    socket?.close();
  }

  /** @param {number} failures In a row. Each one doubles the wait. */
  function reconnectLater(failures) {
    const delay = Math.min(30_000, 500 * 2 ** failures);
    reconnectTimer = setTimeout(connect, delay, failures + 1);
  }

  /** Hold a socket open, on which the service pushes reminders. */
  async function connect(failures = 0) {
    disconnect();
    if (!token) return;
    const meta = await fetch(new URL("agent/meta", ROOT_URL))
      .then((response) => (response.ok ? response.json() : null))
      .catch(() => null);
    disconnect(); // The token may have changed during the request, and connected again.
    if (!meta) return reconnectLater(failures);
    if (!token || !meta.features?.includes("push")) return;

    const newSocket = new WebSocket(new URL("ws/chat", ROOT_URL).href.replace(/^http/, "ws"));
    const connectedAt = Date.now();
    let wasRefused = false;
    socket = newSocket;
    socket.onopen = () => newSocket.send(JSON.stringify({ token }));
    socket.onmessage = ({ data }) => {
      const frame = JSON.parse(data);
      if (frame.reminder) showReminder(frame);
      // The token is the only frame that this page sends, so an error is about the token.
      if (frame.type === "error") wasRefused = true;
    };
    socket.onclose = ({ code }) => {
      if (wasRefused || code === POLICY_VIOLATION) return;
      const wasStable = Date.now() - connectedAt > 10_000;
      reconnectLater(wasStable ? 0 : failures);
    };
  }

  /** Fill in the snippets' URLs. Behind a proxy, only the browser knows the public one. */
  function completeSnippets() {
    // The demo's pages are served here, so a tag on another site must say where sources lead.
    const servesPages = !!document.querySelector("script[data-site]");
    const texts = {
      origin: ROOT_URL.origin,
      root: ROOT_URL.href.slice(0, -1),
      site: servesPages ? ` data-site="${ROOT_URL.href}"` : "",
    };
    for (const [name, text] of Object.entries(texts)) {
      for (const element of document.querySelectorAll(`[data-address="${name}"]`)) {
        element.textContent = text;
      }
    }
  }

  /** @param {HTMLElement} button */
  async function copySnippet(button) {
    const code = /** @type {Element} */ (button.previousElementSibling);
    getSelection()?.selectAllChildren(code);
    // Pages served over plain HTTP have no clipboard API.
    if (navigator.clipboard) await navigator.clipboard.writeText(code.textContent ?? "");
    else document.execCommand("copy");
    const label = button.textContent;
    button.textContent = button.dataset.done ?? "";
    setTimeout(() => (button.textContent = label), 1500);
  }

  /** iOS does not resize the layout when its keyboard opens. */
  function fitAboveKeyboard() {
    if (!document.getElementById("chat") || visualViewport?.scale !== 1) return;
    document.body.style.height = `${visualViewport.height}px`;
    scrollTo(0, 0);
  }

  setToken(takeTokenFromUrl() ?? storedToken());
  const getShopperToken = globals.toolrouter?.getToken;
  globals.toolrouter = {
    /** @param {{refused: boolean}} reason */
    getToken({ refused }) {
      // A token that the service made for one run is of no use in the next.
      if (refused) setToken("");
      return getShopperToken?.({ refused }) || token;
    },
  };
  addEventListener("toolrouter:ready", () => connect());
  addEventListener("hashchange", async () => {
    const newToken = takeTokenFromUrl();
    if (newToken === undefined) return;
    setToken(newToken);
    await globals.toolrouter.setToken(token);
    connect();
  });
  document.addEventListener("visibilitychange", () => {
    document.title = document.title.replace(/^● /, "");
  });
  visualViewport?.addEventListener("resize", fitAboveKeyboard);
  completeSnippets();
  for (const button of document.querySelectorAll("button")) {
    if (!button.dataset.done) continue;
    button.addEventListener("click", (event) => {
      if (event.detail < 2) copySnippet(button);
    });
  }
})();
