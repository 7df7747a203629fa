// Runs before the widget on every page of the demo. It gives the widget its first questions, and
// the token of the shopper who signed in at the shop.
(() => {
  const TOKEN_KEY = "toolrouter-demo-shopper";
  // One each for a page, a tool, a paste and an action.
  const SUGGESTIONS = {
    en: [
      "How long do refunds take?",
      "What's 15% of 240?",
      "Preview this engraving: It works on my mug",
      "Cancel my order",
    ],
    zh: ["退款多久到账？", "计算 240 的 15%", "预览刻字：永不宕机", "帮我取消订单"],
  };

  /** @param {{refused: boolean}} reason */
  function getToken({ refused }) {
    // A restart of the demo forgets its shoppers.
    if (refused) sessionStorage.removeItem(TOKEN_KEY);
    return sessionStorage.getItem(TOKEN_KEY);
  }

  const { dataset } = /** @type {HTMLElement} */ (document.querySelector("script[data-site]"));
  const language = dataset.lang ?? document.documentElement.lang;
  sessionStorage.setItem("toolrouter-demo-language", language); // For the shop's page.
  dataset.suggestions = (language.startsWith("zh") ? SUGGESTIONS.zh : SUGGESTIONS.en).join("|");

  const globals = /** @type {any} */ (window);
  globals.toolrouter ??= {};
  globals.toolrouter.getToken = getToken;
})();
