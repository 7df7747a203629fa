// DOM helpers. Strings only ever become text nodes, so nothing here can run markup.

/** @typedef {Node | string | false | null | undefined} Child */

const ICONS = {
  chat: "M12 3a9 9 0 0 0-7.8 13.5L3 21l4.5-1.2A9 9 0 1 0 12 3M8.5 10h7M8.5 14h4",
  close: "M6 6l12 12M18 6 6 18",
  plus: "M12 5v14M5 12h14",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M16 16l5 5",
  tool: "M13 3 5 14h6l-1 7 9-11h-6z",
  page: "M6 3h8l5 5v13H6zM14 3v5h5",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  check: "M5 13l4 4L19 7",
  expand: "M6 9l6 6 6-6",
  retry: "M20 12a8 8 0 1 1-3-6.2L20 9M20 4v5h-5",
  up: "M7 11v9H3v-9zl4-8c2 0 3 1 3 3l-1 4h6l2 2-2 8H7",
  down: "M7 13V4H3v9zl4 8c2 0 3-1 3-3l-1-4h6l2-2-2-8H7",
};

/**
 * Create an element. Attributes named like `onclick` are listeners. Falsy children are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} [attributes]
 * @param {Child[]} children
 */
function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children) {
    if (child) element.append(child);
  }
  return element;
}

/** @param {keyof typeof ICONS} name */
function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  const path = document.createElementNS(svg.namespaceURI, "path");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

/**
 * A button that ignores the second click of a double click, which may have been meant for the
 * button that stood there before.
 * @param {Record<string, any>} attributes
 * @param {(button: HTMLButtonElement) => unknown} action
 * @param {Child[]} children
 * @returns {HTMLButtonElement}
 */
function button(attributes, action, ...children) {
  const element = el("button", { type: "button", ...attributes }, ...children);
  element.addEventListener("click", (event) => {
    if (event.detail < 2) action(element);
  });
  return element;
}

/**
 * @param {keyof typeof ICONS} name
 * @param {string} label
 * @param {(button: HTMLButtonElement) => unknown} action
 */
function iconButton(name, label, action, className = "icon") {
  return button({ class: className, "aria-label": label, title: label }, action, icon(name));
}

/**
 * A link. Other sites open in a new tab, which keeps the conversation at hand.
 * @param {string} href A URL from `resolveUrl`.
 * @param {Child[]} children
 */
function link(href, ...children) {
  if (new URL(href).origin === location.origin) {
    return el("a", { href, onclick: rememberTarget }, ...children);
  }
  return el("a", { href, target: "_blank", rel: "noopener" }, ...children);
}

/** The only live region. If the log were one, a screen reader would read every streamed word. */
const liveRegion = el("div", { class: "visually-hidden", role: "status" });

/** @param {string} text */
function announce(text) {
  liveRegion.replaceChildren(el("p", {}, text));
}

/**
 * @param {string} label
 * @param {string} text
 */
function copyButton(label, text) {
  return iconButton("copy", label, async (pressed) => {
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      // Pages served over plain HTTP have no clipboard API.
      const field = el("textarea", { class: "visually-hidden" }, text);
      pressed.after(field);
      field.select();
      const copied = document.execCommand("copy");
      field.remove();
      pressed.focus();
      if (!copied) return;
    }
    announce(say("copied"));
    pressed.replaceChildren(icon("check"));
    setTimeout(() => pressed.replaceChildren(icon("copy")), 1500);
  });
}

/**
 * Whether a key belongs to an IME. Safari ends composition before the keydown that confirms it,
 * and only the keyCode shows that.
 * @param {KeyboardEvent} event
 */
function isComposing(event) {
  return event.isComposing || event.keyCode === 229;
}

/**
 * A keydown listener that submits on Enter, unless it picks an IME candidate or Shift is held.
 * @param {() => unknown} submit
 */
function onEnter(submit) {
  return (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
    event.preventDefault();
    submit();
  };
}

/**
 * An element whose children are rendered again only when its state has changed, so that focus and
 * selection in one part of an answer survive an update to another.
 * @template State
 * @param {string} className
 * @param {() => State} getState Must give JSON values.
 * @param {(state: State) => Child[]} render
 */
function region(className, getState, render) {
  const element = el("div", { class: className });
  let renderedState = "";

  function update() {
    const state = getState();
    const serialized = JSON.stringify([state]);
    if (serialized === renderedState) return;
    renderedState = serialized;
    element.replaceChildren(...el("div", {}, ...render(state)).childNodes);
  }

  return { element, update };
}
