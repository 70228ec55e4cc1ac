
// Pages that fetch themselves again. They never move the focus, and say so when they fall behind.

function isInUse(part) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && part.contains(selection.anchorNode);
  return selected || part.querySelector("dialog[open], .busy, details[open], [data-pick]:checked");
}

/** What a control does, which outlasts its place in a list. */
const purpose = (it) =>
  it.getAttribute("href") ??
  it.getAttribute("value") ??
  it.dataset.copy ??
  it.nextElementSibling?.querySelector(":scope > form")?.getAttribute("action") ??
  it.textContent;

function replace(part, fresh) {
  const focused = document.activeElement;
  const twins = (within) => all(focused.tagName, within).filter((it) => purpose(it) === purpose(focused));
  const [hadFocus, rank] = [part.contains(focused), twins(part).indexOf(focused)];
  part.replaceWith(fresh);
  if (!hadFocus) return;
  // A control that has gone leaves the focus on its part, where Enter does nothing.
  (twins(fresh)[rank] ?? Object.assign(fresh, { tabIndex: -1 })).focus({ preventScroll: true });
}

/** Returns whether every part is now up to date. */
function update(page) {
  // Only the outermost: replacing one inside another would take it back out of the page.
  const changed = all("[data-live]:not([data-live] *)")
    .map((part) => [part, page.getElementById(part.id)])
    .filter(([part, fresh]) => fresh && !part.isEqualNode(fresh));
  const free = changed.filter(([part]) => !isInUse(part));
  for (const [part, fresh] of free) replace(part, fresh);
  return free.length === changed.length;
}

const intervalOf = (page) => Number(page.querySelector("#heading")?.dataset.refresh);

async function keepFresh(seconds) {
  for (let again = seconds > 0; again; ) {
    await pause(seconds * 1000);
    if (document.hidden) continue;
    const page = await fetchPage();
    document.querySelector("#stale").hidden = Boolean(page);
    if (!page) continue;
    const isLive = intervalOf(page) > 0;
    again = !update(page) || isLive;
  }
}

keepFresh(intervalOf(document));
