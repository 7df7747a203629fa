// Brings the section that a link names into view, on this page or the next.

/**
 * Store where a clicked link leads. Its `data-heading` is the section's heading.
 * @param {{currentTarget: HTMLAnchorElement}} click
 */
function rememberTarget({ currentTarget: anchor }) {
  writeStored("target", { href: anchor.href, heading: anchor.dataset.heading });
  if (anchor.hash) setTimeout(revealTarget);
}

/** Scroll to the stored section. Browsers do not open a `details` that a link names or heads. */
function revealTarget() {
  const { href, heading } = readStored("target") ?? {};
  if (href !== location.href) return;
  const target = findSection(location.hash.slice(1), heading);
  if (!target) return;
  writeStored("target", null);
  for (const details of document.querySelectorAll("details")) {
    if (details.contains(target) || details === target.nextElementSibling) details.open = true;
  }
  target.scrollIntoView();
}

/**
 * Find a section by its id or, since many have none, by the text of its heading.
 * @param {string} id
 * @param {string | undefined} heading
 */
function findSection(id, heading) {
  /** @param {Element} element */
  const hasHeading = (element) => element.textContent?.replace(/\s+/g, " ").trim() === heading;
  /** @param {Element} element */
  const hasId = (element) => element.id === id || encodeURI(element.id) === id;

  const anchor = id && queryAll("[id]").find(hasId);
  if (!anchor) return queryAll("summary, dt, h2, h3, h4, h5, h6").find(hasHeading);
  // The questions of an FAQ often share the id of the heading above them.
  const questionsBelow = queryAll("summary").filter(
    (summary) => anchor.compareDocumentPosition(summary) & Node.DOCUMENT_POSITION_FOLLOWING,
  );
  return questionsBelow.find(hasHeading) ?? anchor;
}
