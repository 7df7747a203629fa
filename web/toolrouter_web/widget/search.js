// The search dialog: sections as the visitor types, under a first row that asks the assistant.

const TYPING_PAUSE = 60; // Milliseconds.

/** What `loadPart` runs. It gives the function that opens the dialog. */
function searchPart() {
  let request = new AbortController();
  let timer = 0;
  const input = el("input", {
    role: "combobox",
    "aria-label": say("search"),
    "aria-controls": "found",
    "aria-autocomplete": "list",
    placeholder: say("search"),
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    enterkeyhint: "go",
    maxlength: 500,
    dir: "auto",
    oninput: (/** @type {InputEvent} */ event) => typed(event.isComposing),
    oncompositionend: () => typed(),
    onkeydown,
  });
  const asking = el("span", { dir: "auto" });
  const askRow = el("div", { role: "option", id: "ask", onclick: ask }, icon("chat"), asking);
  const found = el("div", { role: "listbox", id: "found", "aria-label": say("results") }, askRow);
  const status = el("p", { role: "status" });
  const close = iconButton("close", say("close"), () => dialog.close());
  const dialog = el(
    "dialog",
    { class: "search", "aria-label": say("search") },
    el("div", { class: "field" }, icon("search"), input, close),
    found,
    status,
  );
  const rows = () => [...found.querySelectorAll("[role=option]")];
  const chosen = () => found.querySelector("[aria-selected=true]") ?? askRow;

  /** @param {Element} row */
  function choose(row) {
    for (const each of rows()) each.setAttribute("aria-selected", String(each === row));
    input.setAttribute("aria-activedescendant", row.id);
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || composing(event) || found.hidden) return;
    event.preventDefault();
    if (!step) return /** @type {HTMLElement} */ (chosen()).click();
    const all = rows();
    choose(all[(all.indexOf(chosen()) + step + all.length) % all.length]);
    chosen().scrollIntoView({ block: "nearest" });
  }

  function ask() {
    dialog.close();
    openChat().then((chat) => chat?.conversation.ask(input.value.trim()));
  }

  function typed(unfinished = false) {
    const q = input.value.trim();
    request.abort();
    clearTimeout(timer);
    asking.textContent = say("ask", { question: q });
    found.hidden = !q;
    input.setAttribute("aria-expanded", String(!!q));
    choose(askRow);
    if (q) timer = setTimeout(look, TYPING_PAUSE, q, unfinished);
    else show([], say("search_hint"));
  }

  /**
   * @param {string} q
   * @param {boolean} unfinished An IME is still composing, so `q` may end in pinyin.
   */
  async function look(q, unfinished) {
    const { signal } = (request = new AbortController());
    try {
      const { refs, marks } = await (await post("suggest", { q }, signal)).json();
      if (signal.aborted || (unfinished && !refs.length)) return;
      const count = refs.length ? say("found", { count: refs.length }) : say("not_found");
      show(pageGroups(refs, marks), count);
    } catch {
      if (!signal.aborted) show([], say("search_failed"));
    }
  }

  /**
   * @param {Element[]} groups
   * @param {string} words
   */
  function show(groups, words) {
    const before = chosen();
    /** @param {Element} row */
    const named = (row) => `${row.getAttribute("href")} ${row.querySelector("b")?.textContent}`;
    found.replaceChildren(askRow, ...groups);
    status.textContent = words;
    // A visitor who is quicker than the reply keeps the row that they went to.
    choose(rows().find((row) => named(row) === named(before)) ?? askRow);
  }

  dialog.addEventListener("click", ({ target, ctrlKey, metaKey }) => {
    const followed = /** @type {Element} */ (target).closest("a") && !ctrlKey && !metaKey;
    if (followed || target === dialog) dialog.close();
  });
  dialog.addEventListener("close", () => request.abort());
  followViewport();
  root.append(dialog);

  return (/** @type {string | undefined} */ text) => {
    if (dialog.matches(":modal")) return;
    dialog.close(); // A swapped body leaves it open, but no longer modal.
    dialog.showModal();
    input.value = text || input.value;
    if (!text) input.select();
    // What was found before may have been for another visitor.
    show([], "");
    renewToken().then(() => typed());
    typed();
  };
}

/**
 * Sections under their pages, in the order of each page's best.
 * @param {Ref[]} refs
 * @param {string[]} marks
 */
function pageGroups(refs, marks) {
  /** @type {Map<string, HTMLElement>} */
  const groups = new Map();
  for (const [number, { title, heading, snippet, url, page }] of refs.entries()) {
    const href = resolve(url);
    if (!href) continue;
    const name = el("small", { "aria-hidden": "true", dir: "auto" }, title);
    const group = groups.get(title + page) ?? el("div", { role: "group", "aria-label": title }, name);
    const lines = [el("b", {}, heading || title), el("small", {}, snippet)];
    for (const line of [name, ...lines]) highlight(line, marks);
    const row = link(href, icon("page"), el("span", { dir: "auto" }, ...lines));
    Object.assign(row, { id: `found-${number}`, tabIndex: -1 }).setAttribute("role", "option");
    group.append(row);
    groups.set(title + page, group);
  }
  return [...groups.values()];
}
