// Where the chat sits: inside an element of the page, or floating over it.

/**
 * @typedef {object} Placement
 * @property {Conversation} conversation
 * @property {() => void} open
 * @property {() => void} reveal Opens it without taking the focus.
 * @property {() => void} close
 */

/**
 * @param {HTMLElement} root
 * @returns {Placement}
 */
function placeInline(root) {
  const chat = chatView(null);
  root.classList.add("inline");
  root.append(el("section", { class: "panel", "aria-label": chat.title }, ...chat.parts));
  chat.shown();
  return { conversation: chat.conversation, open: chat.focus, reveal() {}, close() {} };
}

/**
 * A window beside the page, or on a small screen a modal sheet over all of it.
 * @param {HTMLElement} root
 * @returns {Placement}
 */
function placeFloating(root) {
  const small = matchMedia("(max-width: 520px), (max-height: 480px)");
  const chat = chatView(iconButton("close", say("close"), close));
  const panel = el("dialog", { class: "panel", "aria-label": chat.title }, ...chat.parts);
  const launcher = iconButton("chat", say("open"), open, "launcher primary");
  /** @type {Element | null} */
  let opener = null;

  function reveal() {
    if (panel.open) return;
    if (small.matches) panel.showModal();
    else panel.setAttribute("open", "");
    root.classList.toggle("sheet", small.matches);
    launcher.hidden = true;
    remember("open", true);
    fitViewport();
    chat.shown();
  }

  function open() {
    if (!panel.open) opener = document.activeElement;
    reveal();
    chat.focus();
  }

  function close() {
    if (launcher.hidden === false) return;
    const hadFocus = panel.matches(":focus-within") || small.matches;
    panel.close();
    launcher.hidden = false;
    remember("open", false);
    if (!hadFocus) return;
    launcher.focus();
    // When the launcher opened it, the opener is the body or the widget, and neither takes focus.
    if (opener instanceof HTMLElement && opener !== document.body) opener.focus();
  }

  /** A phone's keyboard shrinks only the visual viewport, which fixed positions ignore. */
  function fitViewport() {
    const view = visualViewport;
    const fits = view && view.scale < 1.01;
    root.style.setProperty("--height", fits ? `${view.height}px` : "100%");
    root.style.setProperty("--top", fits ? `${view.offsetTop}px` : "0px");
  }

  launcher.setAttribute("aria-haspopup", "dialog");
  panel.addEventListener("close", () => panel.open || close());
  panel.addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || composing(event)) return;
    event.preventDefault();
    close();
  });
  panel.addEventListener("click", ({ target }) => {
    // The sheet would hide the very source that the visitor asked to see.
    if (small.matches && /** @type {Element} */ (target).closest("a:not([target])")) close();
  });
  small.addEventListener("change", () => {
    if (!panel.open) return;
    const focused = /** @type {HTMLElement | null} */ (panel.querySelector(":focus"));
    panel.close();
    reveal();
    focused?.focus();
  });
  visualViewport?.addEventListener("resize", fitViewport);
  visualViewport?.addEventListener("scroll", fitViewport);

  root.classList.toggle("left", options.side === "left");
  root.append(launcher, panel);
  if (recall("open")) reveal();
  return { conversation: chat.conversation, open, reveal, close };
}
