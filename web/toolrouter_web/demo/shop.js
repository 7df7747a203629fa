// The demo's shop: signs a shopper in, tells the widget who they are, and lists their orders.

// The page is in both languages, so the widget keeps that of the page before, or the browser's.
const widgetLanguage = sessionStorage.getItem("toolrouter-demo-language") ?? navigator.language;
document.querySelector("#widget")?.setAttribute("data-lang", widgetLanguage);

document.addEventListener("DOMContentLoaded", () => {
  const TOKEN_KEY = "toolrouter-demo-shopper";
  const SHOP_CLOSED =
    "The shop is closed: it opens only without your own tools or identity_secret.";
  const widget = /** @type {any} */ (window).toolrouter;
  let shownOrders = "";
  /** @param {string} selector */
  const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

  /** @param {string} token Empty to sign out. */
  function setShopper(token) {
    sessionStorage.setItem(TOKEN_KEY, token);
    widget.setToken(token || null);
    shownOrders = "";
    find("tbody").replaceChildren();
    find("#sign-in").hidden = !!token;
    find("#account").hidden = !token;
    refreshOrders();
  }

  /** @param {{number: string, item: {en: string, zh: string}, status: string, status_zh: string}} order */
  function orderRow({ number, item, status, status_zh }) {
    const row = document.createElement("tr");
    row.dataset.status = status;
    for (const text of [number, `${item.en}\n${item.zh}`, `${status}\n${status_zh}`]) {
      row.insertCell().textContent = text;
    }
    return row;
  }

  async function refreshOrders() {
    const token = sessionStorage.getItem(TOKEN_KEY);
    if (!token || document.hidden) return;
    const headers = { Authorization: `Bearer ${token}` };
    const response = await fetch("shop/api/orders", { headers }).catch(() => null);
    const body = await response?.text();
    if (!response || !body || token !== sessionStorage.getItem(TOKEN_KEY)) return;
    // A restart of the demo forgets its shoppers.
    if (response.status === 401 || response.status === 404) return setShopper("");
    if (!response.ok || body === shownOrders) return;
    shownOrders = body;
    find("tbody").replaceChildren(...JSON.parse(body).orders.map(orderRow));
  }

  async function signIn() {
    const response = await fetch("shop/api/sign-in", { method: "POST" }).catch(() => null);
    const body = await response?.json().catch(() => null);
    if (body?.token) {
      find("#notice").textContent = "";
      setShopper(body.token);
    } else if (response?.status === 404) {
      find("#notice").textContent = SHOP_CLOSED;
    } else {
      find("#notice").textContent = body?.err ?? "The shop did not answer. Try again.";
    }
  }

  find("#sign-in").addEventListener("click", signIn);
  find("#sign-out").addEventListener("click", () => setShopper(""));
  for (const button of document.querySelectorAll("#questions button")) {
    button.addEventListener("click", () => widget.ask(button.textContent));
  }
  setShopper(sessionStorage.getItem(TOKEN_KEY) ?? "");
  setInterval(refreshOrders, 1500);

  // The visitor has pressed "Sign in" in the chat, and has a request to finish there.
  if (new URLSearchParams(location.search).has("sign-in")) {
    history.replaceState(null, "", location.pathname);
    signIn().then(() => sessionStorage.getItem(TOKEN_KEY) && widget.open());
  }
});
