// On a small screen, the chat and the search dialog are sheets that cover the page.

const smallScreen = matchMedia("(max-width: 520px), (max-height: 480px)");

/** Whether the current history entry is one that a sheet added. */
function hasSheetEntry() {
  return !!history.state?.toolrouter;
}

/** Give an opening sheet a history entry, so that a phone's Back closes it and keeps the page. */
function pushSheetEntry() {
  if (!smallScreen.matches || hasSheetEntry()) return;
  history.pushState({ ...history.state, toolrouter: true }, "");
}

/** Remove the entry of a sheet that was closed in another way, so that Back has no empty step. */
async function popSheetEntry() {
  if (!hasSheetEntry()) return;
  history.back();
  await new Promise((resolve) => addEventListener("popstate", resolve, { once: true }));
}

/**
 * The link that a click follows in this tab, if any.
 * @param {MouseEvent} click
 * @returns {HTMLAnchorElement | null}
 */
function followedLink(click) {
  if (click.ctrlKey || click.metaKey) return null;
  return /** @type {Element} */ (click.target).closest("a:not([target])");
}

/**
 * Let a link that is followed from a sheet take the place of the sheet's history entry.
 * @param {MouseEvent} click
 */
function replaceSheetEntry(click) {
  const anchor = followedLink(click);
  if (!anchor || !hasSheetEntry() || click.defaultPrevented) return;
  click.preventDefault();
  location.replace(anchor.href);
}

/** Size sheets to the visual viewport, which a keyboard or an overly wide page makes smaller. */
function trackViewport() {
  visualViewport?.addEventListener("resize", fitViewport);
  visualViewport?.addEventListener("scroll", fitViewport);
  fitViewport();
}

function fitViewport() {
  const viewport = visualViewport;
  let size = { width: "100%", height: "100%", inset: "0" };
  // A visitor who zooms in wants the sheet to grow with the page.
  if (viewport && viewport.scale < 1.01) {
    const inset = `${viewport.offsetTop}px auto auto ${viewport.offsetLeft}px`;
    size = { width: `${viewport.width}px`, height: `${viewport.height}px`, inset };
  }
  for (const [name, value] of Object.entries(size)) root.style.setProperty(`--${name}`, value);
}
