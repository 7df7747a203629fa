// What only the page at `/` does: it signs the owner in, shows their reminders, and what to paste.
// It runs before widget.js, which takes over `window.toolrouter` and keeps `getToken`.
(() => {
  "use strict";
  const page = /** @type {any} */ (window);
  const HERE = new URL(".", /** @type {HTMLScriptElement} */ (document.currentScript).src);
  const KEY = `toolrouter:${HERE.pathname}:owner`;
  const POLICY_VIOLATION = 1008;

  let token = "";
  /** @type {WebSocket | undefined} */
  let socket;
  let timer = 0;

  /**
   * Store the token, or with none given read it. Where storage is blocked it lasts for this page.
   * @param {string} [given]
   */
  function keep(given) {
    token = given ?? token;
    try {
      if (given) localStorage.setItem(KEY, given);
      else if (given === "") localStorage.removeItem(KEY);
      else token = localStorage.getItem(KEY) ?? "";
    } catch {}
    document.getElementById("sign-in")?.toggleAttribute("hidden", !!token);
  }

  /** Move the token out of the address, where a bookmark or a screenshot would give it away. */
  function takeToken() {
    const given = /^#token=(.*)/.exec(location.hash)?.[1];
    if (given === undefined) return false;
    history.replaceState(null, "", location.pathname + location.search);
    try {
      keep(decodeURIComponent(given));
    } catch {
      keep(given);
    }
    return true;
  }

  /**
   * The text says that it is a reminder, and whether it is late.
   * @param {{text: string, reminder: {due: string}}} frame
   */
  function remind({ text, reminder }) {
    const time = new Date(reminder.due).toLocaleString([], {
      dateStyle: "medium",
      timeStyle: "short",
    });
    page.toolrouter.notify(text, time);
    // The tab is likely in the background when a reminder comes.
    if (document.hidden && !document.title.startsWith("● ")) document.title = `● ${document.title}`;
  }

  function hangUp() {
    clearTimeout(timer);
    if (socket) socket.onclose = null;
    socket?.close();
  }

  /** Hold a socket open for reminders, waiting longer after each failure in a row. */
  async function listen(failures = 0) {
    hangUp();
    if (!token) return;
    const again = () => {
      timer = setTimeout(listen, Math.min(30_000, 500 * 2 ** failures), failures + 1);
    };
    const meta = await fetch(new URL("agent/meta", HERE))
      .then((response) => (response.ok ? response.json() : null))
      .catch(() => null);
    hangUp(); // The token may have changed meanwhile.
    if (!meta) return again();
    if (!token || !meta.features?.includes("push")) return;

    const opened = (socket = new WebSocket(new URL("ws/chat", HERE).href.replace(/^http/, "ws")));
    const since = Date.now();
    let refused = false;
    opened.onopen = () => opened.send(JSON.stringify({ token }));
    opened.onmessage = ({ data }) => {
      const frame = JSON.parse(data);
      if (frame.reminder) remind(frame);
      // The token is the only frame that this page sends.
      refused ||= frame.type === "error";
    };
    opened.onclose = ({ code }) => {
      if (Date.now() - since > 10_000) failures = 0;
      if (!refused && code !== POLICY_VIOLATION) again();
    };
  }

  /** Behind a proxy, only the browser knows the public address. */
  function correctAddresses() {
    for (const each of document.querySelectorAll("[data-address]")) {
      const isOrigin = each.getAttribute("data-address") === "origin";
      each.textContent = isOrigin ? HERE.origin : HERE.href.slice(0, -1);
    }
  }

  /** @param {HTMLElement} button */
  async function copy(button) {
    const code = /** @type {Element} */ (button.previousElementSibling);
    getSelection()?.selectAllChildren(code);
    // Pages served over plain HTTP have no clipboard API.
    await (navigator.clipboard?.writeText(code.textContent ?? "") ?? document.execCommand("copy"));
    const words = button.textContent;
    button.textContent = button.dataset.done ?? "";
    setTimeout(() => (button.textContent = words), 1500);
  }

  /** iOS leaves the layout as it is when its keyboard rises. */
  function fitKeyboard() {
    if (!document.getElementById("chat") || visualViewport?.scale !== 1) return;
    document.body.style.height = `${visualViewport.height}px`;
    scrollTo(0, 0);
  }

  if (!takeToken()) keep();
  const shopper = page.toolrouter?.getToken;
  page.toolrouter = {
    /** @param {{refused: boolean}} why */
    getToken({ refused }) {
      // A token that the service made for one run is of no use in the next.
      if (refused) keep("");
      return shopper?.({ refused }) || token;
    },
  };
  addEventListener("toolrouter:ready", () => listen());
  addEventListener("hashchange", () => {
    if (takeToken()) page.toolrouter.setToken(token).then(() => listen());
  });
  document.addEventListener("visibilitychange", () => {
    document.title = document.title.replace(/^● /, "");
  });
  visualViewport?.addEventListener("resize", fitKeyboard);
  correctAddresses();
  for (const button of document.querySelectorAll("button")) {
    if (button.dataset.done) button.onclick = ({ detail }) => detail < 2 && copy(button);
  }
})();
