// What opens the search dialog, on a page that asks for it with `data-search`.

/** @returns {Promise<((text?: string) => void) | undefined>} The function that opens the dialog. */
const loadSearch = () => loadPart("search").catch(console.warn);

/** @param {string} [text] */
async function openSearch(text) {
  const open = await loadSearch();
  open?.(text);
}

/** Listen on the window, which comes before the page's own listeners and outlasts its body. */
function listenForSearch() {
  if (options.search === undefined) return;
  addEventListener("keydown", onSearchShortcut, true);
  for (const type of ["click", "keydown", "input", "compositionend"]) {
    addEventListener(type, onSearchBoxEvent, true);
  }
}

/** @param {KeyboardEvent} event */
function onSearchShortcut(event) {
  const { key = "", code, ctrlKey, metaKey, altKey, shiftKey } = event;
  // A Cyrillic or Arabic layout has no K, so the key in its position counts.
  const isK = /^[a-z]$/i.test(key) ? key.toLowerCase() === "k" : code === "KeyK";
  if (!isK || !(ctrlKey || metaKey) || altKey || shiftKey) return;
  event.preventDefault();
  event.stopPropagation();
  openSearch();
}

/**
 * Open the dialog from the site's own search box or button.
 * @param {Event} event
 */
async function onSearchBoxEvent(event) {
  const box = /** @type {HTMLInputElement} */ (event.target);
  const keyEvent = /** @type {KeyboardEvent} */ (event);
  if (isComposing(keyEvent) || (keyEvent.key && keyEvent.key !== "Enter")) return;
  if (!queryAll(options.search).some((element) => element.contains(box))) return;
  if (event.type === "click" || event.type === "keydown") {
    event.preventDefault();
    event.stopPropagation();
  }
  // The box is read only now, since more may have been typed while the dialog loaded.
  const open = await loadSearch();
  if (!open) return;
  const isTextBox = box.type === "text" || box.type === "search";
  open(isTextBox ? box.value : "");
  // Letters left in the box would be the start of the next search.
  if (isTextBox) box.value = "";
}
