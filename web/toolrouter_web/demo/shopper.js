// On every page of the demo, the widget knows the shopper who signed in at the shop.
(() => {
  const page = /** @type {any} */ (window);
  const KEY = "toolrouter-demo-shopper";
  /** @param {{refused: boolean}} why */
  (page.toolrouter ??= {}).getToken = ({ refused }) => {
    // A restart of the demo forgets its shoppers.
    if (refused) sessionStorage.removeItem(KEY);
    return sessionStorage.getItem(KEY);
  };
})();
