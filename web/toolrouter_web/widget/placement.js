// Where the chat sits: inside an element of the page, or floating over it.

/**
 * @typedef {object} Placement
 * @property {Conversation} conversation
 * @property {() => void} open
 * @property {() => void} reveal Opens it without taking the focus.
 * @property {() => void} close
 * @property {() => void} moved Call when the page has put the widget in a new body.
 */

/** What `loadPart` runs. */
function chatPart() {
  const placement = host.hasAttribute("inline") ? placeInline() : placeFloating();
  const { conversation } = placement;
  addEventListener("pagehide", () => conversation.stop("cut"));
  // The back button may revive this page after the conversation went on in another.
  addEventListener("pageshow", (event) => event.persisted && conversation.load());
  addEventListener("focus", () => conversation.checkCards());
  document.addEventListener("visibilitychange", () => document.hidden || conversation.checkCards());
  return placement;
}

/** @returns {Placement} */
function placeInline() {
  const chat = chatView(null);
  // A box of a fixed height may hold more than the chat, such as a heading.
  const sizes = new ResizeObserver(() => {
    const box = host.parentElement;
    host.style.setProperty("--taken", "0px");
    if (box) host.style.setProperty("--taken", `${box.scrollHeight - box.clientHeight}px`);
  });

  function reveal() {
    sizes.disconnect();
    if (host.parentElement) sizes.observe(host.parentElement);
    chat.shown();
  }

  root.classList.add("inline");
  root.append(el("section", { class: "panel", "aria-label": chat.title }, ...chat.parts));
  return { conversation: chat.conversation, open: chat.focus, reveal, moved: reveal, close() {} };
}

/**
 * A window beside the page, or on a small screen a modal sheet over all of it.
 * @returns {Placement}
 */
function placeFloating() {
  const small = matchMedia("(max-width: 520px), (max-height: 480px)");
  const roomy = matchMedia("(min-width: 1200px)");
  const chat = chatView(iconButton("close", say("close"), () => close()));
  const panel = el("dialog", { class: "panel", "aria-label": chat.title }, ...chat.parts);
  /** @type {Element | null} */
  let opener = null;
  const onSheet = () => history.state?.toolrouter;

  function reveal() {
    if (panel.open) return;
    if (small.matches) panel.showModal();
    else panel.setAttribute("open", "");
    // With an entry of its own in the history, a phone's Back closes the sheet and keeps the page.
    if (small.matches && !onSheet()) history.pushState({ ...history.state, toolrouter: true }, "");
    root.classList.toggle("sheet", small.matches);
    launcher.hidden = true;
    remember("open", true);
    chat.shown();
  }

  function open() {
    if (!panel.open) opener = document.activeElement;
    reveal();
    chat.focus();
  }

  function close(stepBack = true) {
    if (launcher.hidden === false) return;
    if (stepBack && onSheet()) history.back();
    const hadFocus = panel.matches(":focus-within") || small.matches;
    panel.close();
    launcher.hidden = false;
    remember("open", false);
    if (!hadFocus) return;
    launcher.focus();
    // When the launcher opened it, the opener is the body or the widget, and neither takes focus.
    if (opener instanceof HTMLElement && opener !== document.body) opener.focus();
  }

  /** Open it afresh, as a window or a sheet. */
  function reopen() {
    if (!panel.open) return;
    const focused = /** @type {HTMLElement | null} */ (panel.querySelector(":focus"));
    panel.close();
    reveal();
    focused?.focus();
  }

  panel.addEventListener("close", () => panel.open || close());
  panel.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || composing(event)) return;
    event.preventDefault();
    close();
  });
  // After a source was followed, the focus is in the page. Its own fields and dialogs come first.
  addEventListener("keydown", ({ key, target, defaultPrevented }) => {
    const theirs = target instanceof Element && target.closest("input, textarea, select, dialog");
    if (key === "Escape" && !defaultPrevented && !theirs) close();
  });
  addEventListener("popstate", () => small.matches && !onSheet() && close());
  panel.addEventListener("click", (event) => {
    const source = /** @type {Element} */ (event.target).closest("a:not([target])");
    // Only a wide window has room for the chat beside the text that the visitor asked to see.
    if (!source || roomy.matches || event.ctrlKey || event.metaKey) return;
    close(false);
    if (!onSheet()) return;
    event.preventDefault();
    location.replace(/** @type {HTMLAnchorElement} */ (source).href);
  });
  small.addEventListener("change", reopen);
  followViewport();

  root.append(panel);
  return { conversation: chat.conversation, open, reveal, close, moved: reopen };
}
