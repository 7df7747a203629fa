// What opens the search dialog, on a page that asks for it with `data-search`.

/** @param {string} [text] */
async function openSearch(text) {
  const open = await loadPart("search").catch(console.warn);
  open?.(text);
}

/** The listeners are on the window, so they come before the page's own and outlast its body. */
function listenForSearch() {
  if (options.search === undefined) return;

  /** @param {Event} event */
  function take(event) {
    event.preventDefault();
    event.stopPropagation();
  }

  /** @param {Event} event */
  async function fromBox(event) {
    const target = /** @type {HTMLInputElement} */ (event.target);
    const { type, key } = /** @type {KeyboardEvent} */ (event);
    if (composing(/** @type {KeyboardEvent} */ (event)) || (key && key !== "Enter")) return;
    if (!matching(options.search).some((box) => box.contains(target))) return;
    if (type === "click" || type === "keydown") take(event);
    // More may be typed into the box while the dialog loads.
    await loadPart("search").catch(console.warn);
    if (parts.search) openSearch(target.localName === "input" ? target.value : "");
  }

  /** @param {KeyboardEvent} event */
  function fromKeys(event) {
    const { key = "", code, ctrlKey, metaKey, altKey, shiftKey } = event;
    // On a Cyrillic or Arabic keyboard, only the key's place tells.
    const isK = /^[a-z]$/i.test(key) ? key.toLowerCase() === "k" : code === "KeyK";
    if (!isK || !(ctrlKey || metaKey) || altKey || shiftKey) return;
    take(event);
    openSearch();
  }

  addEventListener("keydown", fromKeys, true);
  for (const type of ["click", "keydown", "input", "compositionend"]) {
    addEventListener(type, fromBox, true);
  }
}
