// Following a source: the cited text must be in sight when the visitor gets there.

/**
 * Note a link that the visitor follows from the widget, on this page or to the next.
 * @param {{currentTarget: HTMLAnchorElement}} click
 */
function cite({ currentTarget: link }) {
  remember("cited", { href: link.href, heading: link.querySelector("b")?.textContent });
  if (link.hash) setTimeout(showCited);
}

/**
 * Browsers open what is around a link's target, but not a `details` that it names or heads.
 * And many sections have no id to link to, so they are found by their heading's words.
 */
function showCited() {
  const { href, heading } = recall("cited") ?? {};
  if (href !== location.href) return;
  const id = location.hash.slice(1);
  const named = matching("[id]").find((each) => id && [each.id, encodeURI(each.id)].includes(id));
  const worded = matching(named ? "summary" : "summary, dt, h2, h3, h4, h5, h6").find(
    (each) =>
      each.textContent?.replace(/\s+/g, " ").trim() === heading &&
      (!named || named.compareDocumentPosition(each) & Node.DOCUMENT_POSITION_FOLLOWING),
  );
  const target = worded ?? named;
  if (!target) return;
  remember("cited", null);
  for (const details of document.querySelectorAll("details")) {
    if (details.contains(target) || details === target.nextElementSibling) details.open = true;
  }
  target.scrollIntoView();
}
