// The demo's shop: signs a shopper in, tells the widget who they are, and lists their orders.

// The page is in both languages, so the widget takes the browser's.
document.querySelector("#widget")?.setAttribute("data-lang", navigator.language);

document.addEventListener("DOMContentLoaded", () => {
  const KEY = "toolrouter-demo-shopper";
  const SHUT = "The shop is shut: it opens only without your own tools or identity_secret.";
  const widget = /** @type {any} */ (window).toolrouter;
  let shown = "";
  /** @param {string} selector */
  const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

  /** @param {string} token Empty to sign out. */
  function become(token) {
    sessionStorage.setItem(KEY, token);
    widget.setToken(token || null);
    shown = "";
    find("tbody").replaceChildren();
    find("#sign-in").hidden = !!token;
    find("#account").hidden = !token;
    return refresh();
  }

  /** @param {{number: string, item: Record<string, string>} & Record<string, any>} order */
  function row({ number, item, status, status_zh }) {
    const element = document.createElement("tr");
    element.dataset.status = status;
    for (const text of [number, `${item.en} · ${item.zh}`, `${status} · ${status_zh}`]) {
      element.insertCell().textContent = text;
    }
    return element;
  }

  async function refresh() {
    const token = sessionStorage.getItem(KEY);
    if (!token || document.hidden) return;
    const headers = { Authorization: `Bearer ${token}` };
    const response = await fetch("shop/api/orders", { headers }).catch(() => null);
    if (!response || token !== sessionStorage.getItem(KEY)) return;
    // A restart of the demo forgets its shoppers.
    if (response.status === 401 || response.status === 404) return void become("");
    const body = await response.text();
    if (!response.ok || body === shown || token !== sessionStorage.getItem(KEY)) return;
    shown = body;
    find("tbody").replaceChildren(...JSON.parse(body).orders.map(row));
  }

  find("#sign-in").addEventListener("click", async () => {
    const response = await fetch("shop/api/sign-in", { method: "POST" }).catch(() => null);
    const body = await response?.json().catch(() => null);
    const trouble = response?.status === 404 ? SHUT : "The shop did not answer. Try again.";
    find("#notice").textContent = body?.token ? "" : (body?.err ?? trouble);
    if (body?.token) become(body.token);
  });
  find("#sign-out").addEventListener("click", () => become(""));
  for (const button of document.querySelectorAll("#questions button")) {
    button.addEventListener("click", () => widget.ask(button.textContent));
  }
  become(sessionStorage.getItem(KEY) ?? "");
  setInterval(refresh, 1500);
});
