// Where the chat sits: inside an element of the page, or floating over it.

/**
 * @typedef {object} Placement
 * @property {Conversation} conversation
 * @property {() => void} open
 * @property {() => void} show Opens it without taking the focus.
 * @property {() => void} close
 * @property {() => void} reattached Call when the widget has been put in a new body.
 */

/** The entry point, which `loadPart` runs. */
function chatPart() {
  const placement = host.hasAttribute("inline") ? placeInline() : placeFloating();
  const { conversation } = placement;
  addEventListener("pagehide", () => conversation.stop("cut"));
  // The back button may restore this page from a cache after the conversation went on in another.
  addEventListener("pageshow", (event) => {
    if (event.persisted) conversation.load();
  });
  addEventListener("focus", () => conversation.refreshCards());
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) conversation.refreshCards();
  });
  return placement;
}

/** @returns {Placement} */
function placeInline() {
  const chat = chatView(null);
  // A container of a fixed height may hold more than the chat, such as a heading.
  const resizeObserver = new ResizeObserver(() => {
    const container = host.parentElement;
    if (!container) return;
    host.style.setProperty("--overflow", "0px");
    host.style.setProperty("--overflow", `${container.scrollHeight - container.clientHeight}px`);
  });

  function show() {
    resizeObserver.disconnect();
    if (host.parentElement) resizeObserver.observe(host.parentElement);
    chat.onShow();
  }

  root.classList.add("inline");
  root.append(el("section", { class: "panel", "aria-label": chat.title }, ...chat.children));
  return { conversation: chat.conversation, open: chat.focus, show, reattached: show, close() {} };
}

/**
 * A window beside the page, or on a small screen a modal sheet over all of it.
 * @returns {Placement}
 */
function placeFloating() {
  const wideScreen = matchMedia("(min-width: 1200px)");
  const chat = chatView(iconButton("close", say("close"), close));
  const panel = el("dialog", { class: "panel", "aria-label": chat.title }, ...chat.children);
  /** @type {Element | null} */
  let opener = null;

  function show() {
    if (panel.open) return;
    if (smallScreen.matches) panel.showModal();
    else panel.setAttribute("open", "");
    pushSheetEntry();
    root.classList.toggle("sheet", smallScreen.matches);
    launcher.hidden = true;
    writeStored("open", true);
    chat.onShow();
  }

  function open() {
    if (!panel.open) opener = document.activeElement;
    show();
    chat.focus();
  }

  function close() {
    if (!launcher.hidden) return;
    popSheetEntry();
    hide();
  }

  function hide() {
    const hadFocus = panel.matches(":focus-within") || smallScreen.matches;
    panel.close();
    launcher.hidden = false;
    writeStored("open", false);
    if (!hadFocus) return;
    launcher.focus();
    // When the launcher opened it, the opener is the body or the host, and neither takes focus.
    if (opener instanceof HTMLElement && opener !== document.body) opener.focus();
  }

  /** Open it again, as a window or as a sheet, whichever fits now. */
  function reopen() {
    if (!panel.open) return;
    const focused = /** @type {HTMLElement | null} */ (panel.querySelector(":focus"));
    panel.close();
    show();
    focused?.focus();
  }

  panel.addEventListener("close", () => {
    if (!panel.open) close();
  });
  panel.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || isComposing(event)) return;
    event.preventDefault();
    close();
  });
  // After a source was followed, the focus is in the page. Its own fields and dialogs come first.
  addEventListener("keydown", ({ key, target, defaultPrevented }) => {
    const inControl =
      target instanceof Element && target.closest("input, textarea, select, dialog");
    if (key === "Escape" && !defaultPrevented && !inControl) close();
  });
  addEventListener("popstate", () => {
    if (smallScreen.matches && !hasSheetEntry()) close();
  });
  // Only a wide window has room for the chat beside the section that a link leads to.
  // The listener is on the root so that it hears of the search dialog's links too.
  root.addEventListener("click", (event) => {
    if (!panel.open || wideScreen.matches || !followedLink(event)) return;
    hide();
    replaceSheetEntry(event);
  });
  smallScreen.addEventListener("change", reopen);
  trackViewport();

  root.append(panel);
  return { conversation: chat.conversation, open, show, close, reattached: reopen };
}
