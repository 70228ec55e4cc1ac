// Confirmations, posting, copying and live refresh. Every word shown comes from the server.

const notice = document.querySelector("#notice");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

notice.textContent = sessionStorage.getItem("notice");
sessionStorage.removeItem("notice");

document.addEventListener("click", async ({ target }) => {
  if (target.matches("[aria-haspopup=dialog]")) ask(target.nextElementSibling);
  if (target.matches("[data-close]")) target.closest("dialog").close();
  if (target.matches("[data-copy]") && !target.ariaDisabled) {
    await navigator.clipboard.writeText(target.dataset.copy);
    const label = target.textContent;
    Object.assign(target, { textContent: target.dataset.done, ariaDisabled: "true" });
    setTimeout(() => Object.assign(target, { textContent: label, ariaDisabled: null }), 1500);
  }
});

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-every]")) return;
  for (const box of all("[data-pick]", target.closest("table"))) box.checked = target.checked;
});

// Keeps blank filters out of the address.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  post(event.target, event.submitter);
});

function ask(dialog) {
  const chosen = dialog.querySelector("[data-chosen]");
  if (chosen) {
    const ids = all("[data-pick]:checked", dialog.closest("section")).map((box) => box.value);
    Object.assign(chosen, { value: ids.join(), disabled: ids.length === 0 });
    (chosen.disabled ? dialog.querySelector("[value=all]") : chosen).checked = true;
    dialog.querySelector("[data-count]").textContent = ids.length;
  }
  dialog.querySelector("[role=alert]").hidden = true;
  dialog.showModal();
  // On a field that must be filled, or else on Cancel, so that Enter pressed twice confirms nothing.
  dialog.querySelector(":is(input, textarea):invalid, [data-close]").focus();
}

async function post(form, button) {
  button.disabled = true;
  let lines = [notice.dataset.unanswered];
  try {
    const body = new URLSearchParams(new FormData(form));
    const reply = await fetch(form.action, { method: "POST", body });
    const answer = await reply.json();
    if (reply.ok) {
      sessionStorage.setItem("notice", answer.notice);
      // Without the fragment, which would scroll instead of loading.
      history.replaceState(null, "", location.pathname + location.search);
      return location.assign(answer.next ?? location.href);
    }
    const others = (answer.errors ?? []).slice(1).map((it) => `${it.recordKey}: ${it.detail}`);
    if (answer.detail) lines = [answer.detail, ...others];
    if (reply.status === 401) lines = [notice.dataset.expired];
  } catch (error) {
    console.warn(error);
  }
  const alert = form.querySelector("[role=alert]") ?? document.querySelector("#stale");
  Object.assign(alert, { textContent: lines.join("\n"), hidden: false });
  button.disabled = false;
  button.focus();
}

// A page that Back brings out of the browser's memory would show the time before the action.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

const FOCUSABLE = "a, button, input, summary";

function isInUse(part) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && part.contains(selection.anchorNode);
  return selected || part.querySelector("dialog[open], details[open], [data-pick]:checked");
}

/** Returns whether every part is now up to date. */
function update(page) {
  // Only the outermost: replacing one inside another would take it back out of the page.
  const changed = all("[data-live]:not([data-live] *)")
    .map((part) => [part, page.getElementById(part.id)])
    .filter(([part, fresh]) => fresh && !part.isEqualNode(fresh));
  const free = changed.filter(([part]) => !isInUse(part));
  for (const [part, fresh] of free) {
    const focus = all(FOCUSABLE, part).indexOf(document.activeElement);
    part.replaceWith(fresh);
    all(FOCUSABLE, fresh)[focus]?.focus({ preventScroll: true });
  }
  return free.length === changed.length;
}

const intervalOf = (page) => Number(page.querySelector("#heading")?.dataset.refresh);

async function keepFresh(seconds) {
  for (let again = seconds > 0; again; ) {
    await new Promise((resume) => setTimeout(resume, seconds * 1000));
    if (document.hidden) continue;
    const text = await fetch(location.href).then((reply) => reply.ok && reply.text()).catch(() => false);
    document.querySelector("#stale").hidden = Boolean(text);
    if (!text) continue;
    const page = new DOMParser().parseFromString(text, "text/html");
    const isLive = intervalOf(page) > 0;
    again = !update(page) || isLive;
  }
}

keepFresh(intervalOf(document));
