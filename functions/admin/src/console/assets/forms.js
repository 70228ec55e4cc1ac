
// Dialogs and posting. A form does only what it shows, and its outcome is always seen.

// Longer than the gap in a double click or a double tap.
const READING_MS = 700;
const TYPING_MS = 250;
// API Gateway gives up after 30 seconds.
const ANSWER_MS = 40_000;

document.addEventListener("click", ({ target }) => {
  if (target.matches("[aria-haspopup=dialog]")) ask(target.nextElementSibling);
  if (target.matches("[data-close]")) target.closest("dialog").close();
});

// Clear the input before a file is chosen. Otherwise the browser reports no change when the same
// file is chosen again after an edit.
for (const kind of ["click", "drop"]) {
  document.addEventListener(kind, ({ target }) => {
    if (!target.matches("[type=file]") || !target.value) return;
    target.value = "";
    target.form.querySelector("[data-preview]")?.replaceChildren();
    target.dispatchEvent(new Event("input", { bubbles: true }));
  });
}

document.addEventListener("input", ({ target }) => {
  if (target.form?.matches(".upload")) document.querySelector("#outcome").replaceChildren();
  const part = target.form?.querySelector("[data-drawn]");
  if (part && !part.contains(target) && target.name !== "reason") draw(target.form, TYPING_MS);
});

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  post(event.target, event.submitter);
});

/** A form cannot be sent while it has any of these classes, or says that there is nothing to do. */
function hold(form, why, isHeld) {
  form.classList.toggle(why, isHeld);
  const cannot = form.matches(".unread, .undrawn, .busy, :has([data-blocked])");
  for (const button of all("[type=submit]", form)) button.disabled = cannot;
  for (const button of all("[data-close]", form)) button.disabled = form.matches(".busy");
}

function tell(form, role, text) {
  const line = form.querySelector(`:scope > [role=${role}]`);
  Object.assign(line ?? notice, { textContent: text, hidden: line && !text });
  if (text) (line ?? notice).scrollIntoView({ block: "nearest" });
}

function ask(dialog) {
  const form = dialog.querySelector("form");
  form.reset();
  if (form.elements.key) form.elements.key.value ||= `console-${crypto.randomUUID()}`;
  tell(form, "alert", "");
  for (const part of all("[data-drawn], [data-preview]", form)) part.replaceChildren();
  present(form);
  dialog.showModal();
  // On a field that must be filled, or else on Cancel, so that Enter pressed twice confirms nothing.
  form.querySelector(":is(input:not([type=radio]), textarea):invalid, [data-close]").focus();
}

/** Draws a new question, which cannot be confirmed until there has been time to read it. */
async function present(form) {
  const turn = (form.presenting = Symbol());
  hold(form, "unread", true);
  await draw(form, 0);
  pause(READING_MS).then(() => form.presenting === turn && hold(form, "unread", false));
}

/** Has the server draw what the form would do. Only the latest answer counts. */
async function draw(form, delay) {
  const part = form.querySelector("[data-drawn]");
  if (!part) return;
  const turn = (form.drawing = Symbol());
  hold(form, "undrawn", true);
  await pause(delay);
  if (form.drawing !== turn) return;
  const { html, refusal, status } = await send(form, part.dataset.drawn, notice.dataset.undrawn);
  if (form.drawing !== turn) return;
  part.innerHTML = html ?? "<i data-blocked hidden></i>";
  tell(form, "alert", status >= 500 ? notice.dataset.undrawn : refusal);
  const chosen = part.querySelector("[data-chosen]");
  if (chosen) {
    const ids = ticks();
    Object.assign(chosen, { value: ids.join(), disabled: !ids.length, checked: ids.length > 0 });
    part.querySelector("[data-count]").textContent = ids.length;
  }
  hold(form, "undrawn", false);
}

/**
 * Refreshes the values in a confirmation dialog, or blocks the dialog if the page no longer has it.
 */
async function showAgain(form) {
  const part = form.querySelector("[data-shown]:not([data-drawn] *)");
  if (!part) return;
  const question = (it) => `${it.getAttribute("action")} ${it.parentElement.getAttribute("aria-label")}`;
  const page = await fetchPage();
  const fresh = page && all("dialog > form", page).find((it) => question(it) === question(form));
  if (fresh) part.replaceWith(fresh.querySelector("[data-shown]"));
  else part.innerHTML = "<i data-blocked hidden></i>";
}

/** The names of the fields that no longer hold what the page came with. */
function edited(form) {
  const differs = (it) =>
    it.matches("option") ? it.selected !== it.defaultSelected : it.checked !== it.defaultChecked || it.value !== it.defaultValue;
  return all("input, option", form).filter(differs).map((it) => it.closest("[name]").name);
}

/** Resolves to `done`, `html`, a `file` or a `refusal`. With `again`, there is more to ask for. */
async function send(form, address, unanswered) {
  const texts = [...new FormData(form)].filter(([, value]) => typeof value === "string");
  if (form.elements.edited) texts.push(...edited(form).map((name) => ["edited", name]));
  const url = new URL(address, location);
  let body = new URLSearchParams(texts);
  const upload = form.querySelector("[type=file]");
  if (upload) {
    if (upload.validity.customError) return { refusal: upload.validationMessage };
    for (const field of texts) url.searchParams.set(...field);
    body = new Blob([...upload.files], { type: "application/octet-stream" });
  }
  try {
    const shown = form.querySelector("[data-shown]")?.dataset.shown;
    const headers = shown ? { "makegood-shown": shown } : {};
    const reply = await fetch(url, { method: "POST", headers, body, signal: AbortSignal.timeout(ANSWER_MS) });
    const name = reply.headers.get("content-disposition")?.split('"')[1];
    if (reply.status === 401) return { refusal: notice.dataset.expired };
    if (!reply.ok) return { refusal: (await reply.json()).detail ?? unanswered, status: reply.status };
    if (name) return { file: await reply.blob(), name, again: reply.headers.get("makegood-again") };
    if (reply.headers.get("content-type").includes("html")) return { html: await reply.text() };
    const done = await reply.json();
    return { done, again: done.again };
  } catch (error) {
    console.warn(error);
    return { refusal: unanswered };
  }
}

async function post(form, button) {
  const dialog = form.closest("dialog");
  hold(form, "busy", true);
  dialog?.setAttribute("closedby", "none");
  tell(form, "alert", "");
  tell(form, "status", notice.dataset.working);
  // For whoever leaves the page before the answer comes.
  if (dialog) sessionStorage.setItem("notice", notice.dataset.unanswered);
  let address = button.getAttribute("formaction") ?? form.getAttribute("action");
  if (form.matches("[data-filtered]")) address = withTypedFilters(address);
  let answer = await send(form, address, notice.dataset.unanswered);
  const parts = [answer.file];
  while (answer.again) {
    if (answer.done) tell(form, "status", answer.done.notice);
    answer = await send(form, answer.again, notice.dataset.unanswered);
    parts.push(answer.file);
  }
  const { done, html, file, name, refusal, status } = answer;
  // The results on this page came from an upload, and a reload would lose them. Upload it again.
  if (done && form.closest("#outcome")) {
    sessionStorage.removeItem("notice");
    dialog.close();
    const upload = document.querySelector("form.upload");
    await post(upload, upload.querySelector("[type=submit]:not([formaction])"));
    return (notice.textContent = done.notice);
  }
  if (done) {
    sessionStorage.setItem("notice", done.notice);
    // Without the fragment, which would scroll instead of loading.
    history.replaceState(null, "", location.pathname + location.search);
    return location.assign(done.next ?? location.href);
  }
  sessionStorage.removeItem("notice");
  dialog?.removeAttribute("closedby");
  // Some browsers let Escape close it regardless.
  if (dialog && !dialog.open) dialog.showModal();
  if (html) document.querySelector("#outcome").innerHTML = html;
  if (file) {
    const link = { href: URL.createObjectURL(new Blob(parts)), download: name };
    Object.assign(document.createElement("a"), link).click();
  }
  // What it showed has changed, so it is a new question.
  if (dialog && status === 409) await showAgain(form).then(() => present(form));
  hold(form, "busy", false);
  tell(form, "status", "");
  tell(form, "alert", refusal);
  (button.disabled ? form.querySelector("[data-close]") : button).focus();
}
