// Following a source: the cited text must be in sight when the visitor gets there.

/**
 * Note a link that the visitor follows from the widget, on this page or to the next.
 * @param {string} href
 */
function cite(href) {
  remember("cited", href);
  setTimeout(showCited);
}

/** Browsers open what is around a link's target, but not a `details` that it names or heads. */
function showCited() {
  if (recall("cited") !== location.href) return;
  const id = location.hash.slice(1);
  const named = [...document.querySelectorAll("[id]")];
  const target = named.find((each) => each.id === id || encodeURI(each.id) === id);
  if (!target) return;
  remember("cited", null);
  for (const details of document.querySelectorAll("details")) {
    if (details.contains(target) || details === target.nextElementSibling) details.open = true;
  }
  target.scrollIntoView();
}
