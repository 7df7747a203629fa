// The search dialog: sections as the visitor types, under a first row that asks the assistant.

const DEBOUNCE_MS = 60;

/** The entry point, which `loadPart` runs. Returns the function that opens the dialog. */
function searchPart() {
  let request = new AbortController();
  let debounceTimer = 0;
  let addedHistoryEntry = false;
  const input = el("input", {
    role: "combobox",
    "aria-label": say("search"),
    "aria-controls": "results",
    "aria-autocomplete": "list",
    placeholder: say("search"),
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    enterkeyhint: "go",
    maxlength: 500,
    dir: "auto",
    oninput: (/** @type {InputEvent} */ event) => onInput(event.isComposing),
    oncompositionend: () => onInput(),
    onkeydown: onKeyDown,
  });
  const askLabel = el("span", { dir: "auto" });
  const askRow = el("div", { role: "option", id: "ask", onclick: ask }, icon("chat"), askLabel);
  const results = el("div", { role: "listbox", id: "results", "aria-label": say("results") });
  const status = el("p", { role: "status" });
  const dialog = el(
    "dialog",
    { class: "search", "aria-label": say("search") },
    el("div", { class: "field" }, icon("search"), input, iconButton("close", say("close"), close)),
    results,
    status,
  );

  /** @returns {HTMLElement[]} */
  const allRows = () => [askRow, ...results.querySelectorAll("a")];
  const selectedRow = () =>
    allRows().find((row) => row.getAttribute("aria-selected") === "true") ?? askRow;

  /** @param {HTMLElement} selected */
  function select(selected) {
    for (const row of allRows()) row.setAttribute("aria-selected", String(row === selected));
    input.setAttribute("aria-activedescendant", selected.id);
  }

  /** @param {boolean} expanded */
  function setExpanded(expanded) {
    results.hidden = !expanded;
    input.setAttribute("aria-expanded", String(expanded));
  }

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    const isOurKey = ["ArrowDown", "ArrowUp", "Enter"].includes(event.key);
    if (!isOurKey || isComposing(event) || results.hidden) return;
    event.preventDefault();
    if (event.key === "Enter") return selectedRow().click();
    const rows = allRows();
    const next = rows.indexOf(selectedRow()) + (event.key === "ArrowDown" ? 1 : -1);
    select(rows[(next + rows.length) % rows.length]);
    selectedRow().scrollIntoView({ block: "nearest" });
  }

  function onInput(composing = false) {
    const query = input.value.trim();
    request.abort();
    clearTimeout(debounceTimer);
    askLabel.textContent = say("ask", { question: query });
    setExpanded(!!query);
    select(askRow);
    if (query) debounceTimer = setTimeout(search, DEBOUNCE_MS, query, composing);
    else showResults([], say("search_hint"));
  }

  /**
   * @param {string} query
   * @param {boolean} composing An IME is still composing, so the query may end in pinyin.
   */
  async function search(query, composing) {
    request = new AbortController();
    const { signal } = request;
    try {
      const response = await post("suggest", { q: query, language: PAGE_LANGUAGE }, signal);
      const { refs, marks } = await response.json();
      if (signal.aborted || (composing && !refs.length)) return;
      const count = refs.length ? say("found", { count: refs.length }) : say("not_found");
      showResults(groupByPage(refs, marks), count);
    } catch (error) {
      if (signal.aborted) return;
      // The assistant would refuse this origin or token too, so it is not offered.
      const isForbidden = error instanceof ServiceError && [401, 403].includes(error.status);
      setExpanded(!isForbidden);
      showResults([], isForbidden ? error.message : say("search_failed"));
    }
  }

  /**
   * @param {Element[]} groups
   * @param {string} message
   */
  function showResults(groups, message) {
    /** @param {HTMLElement} row */
    const keyOf = (row) => `${row.getAttribute("href")} ${row.dataset.heading}`;
    const selectedKey = keyOf(selectedRow());
    results.replaceChildren(askRow, ...groups);
    status.textContent = message;
    // A visitor who is quicker than the reply keeps the row that they moved to.
    select(allRows().find((row) => keyOf(row) === selectedKey) ?? askRow);
  }

  async function ask() {
    await close();
    const chat = await openChat();
    chat?.conversation.ask(input.value.trim());
  }

  /** @param {string} [text] */
  function open(text) {
    if (dialog.matches(":modal")) return;
    dialog.close(); // A swapped body leaves it open, but no longer modal.
    dialog.showModal();
    addedHistoryEntry = smallScreen.matches && !hasSheetEntry();
    pushSheetEntry();
    if (text) input.value = text;
    else input.select();
    // The earlier results may have been for another visitor.
    showResults([], "");
    renewToken().then(() => onInput());
    onInput();
  }

  async function close() {
    const popsEntry = addedHistoryEntry;
    addedHistoryEntry = false;
    request.abort();
    dialog.close();
    if (popsEntry) await popSheetEntry();
  }

  dialog.addEventListener("click", (event) => {
    if (followedLink(event)) {
      addedHistoryEntry = false;
      close();
      replaceSheetEntry(event);
    } else if (event.target === dialog) {
      close(); // The click was on the backdrop.
    }
  });
  dialog.addEventListener("close", () => {
    if (!dialog.open) close();
  });
  addEventListener("popstate", () => {
    if (!hasSheetEntry()) close();
  });
  trackViewport();
  root.append(dialog);
  return open;
}

/**
 * Rows of sections under their pages' titles, in the order of each page's best section.
 * @param {Ref[]} refs
 * @param {string[]} marks The words to highlight.
 */
function groupByPage(refs, marks) {
  /** @type {Map<string, HTMLElement>} */
  const groups = new Map();
  for (const [index, { title, heading, snippet, url, page }] of refs.entries()) {
    const href = resolveUrl(url);
    if (!href) continue;
    let group = groups.get(title + page);
    if (!group) {
      const name = el("small", { "aria-hidden": "true", dir: "auto" }, title);
      highlight(name, marks);
      group = el("div", { role: "group", "aria-label": title }, name);
      groups.set(title + page, group);
    }
    const lines = [el("b", {}, heading || title), el("small", {}, snippet)];
    for (const line of lines) highlight(line, marks);
    const row = link(href, icon("page"), el("span", { dir: "auto" }, ...lines));
    row.id = `result-${index}`;
    row.tabIndex = -1;
    row.dataset.heading = heading || title;
    row.setAttribute("role", "option");
    group.append(row);
  }
  return [...groups.values()];
}
