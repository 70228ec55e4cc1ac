// Notices, copying, filters and ticked rows. Every word that these scripts show comes from the server.

const notice = document.querySelector("#notice");
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

/** What the page before left for this one. */
function handedOver(name) {
  const value = sessionStorage.getItem(name);
  sessionStorage.removeItem(name);
  return value;
}

notice.textContent = handedOver("notice");

const PAGE_LIMIT_MS = 10_000;

/** Fetches and parses the current page again. Resolves to false if that fails. */
const fetchPage = () =>
  fetch(location.href, { signal: AbortSignal.timeout(PAGE_LIMIT_MS) })
    .then(async (reply) => reply.ok && new DOMParser().parseFromString(await reply.text(), "text/html"))
    .catch(() => false);

// A page that Back brings out of the browser's memory would show the time before the action.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

document.addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]") || target.ariaDisabled) return;
  await navigator.clipboard.writeText(target.dataset.copy);
  const label = target.textContent;
  Object.assign(target, { textContent: target.dataset.done, ariaDisabled: "true" });
  await pause(1500);
  Object.assign(target, { textContent: label, ariaDisabled: null });
});

// Keeps blank filters out of the address.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

// Marks filters that no longer say what the page shows.
const spelled = (form) => String(new URLSearchParams(new FormData(form)));
for (const form of all("form.filters")) {
  const inForce = spelled(form);
  form.addEventListener("input", () => form.classList.toggle("edited", spelled(form) !== inForce));
}

/** Puts the filter form's current values in a download's URL, even if they were not submitted. */
function withTypedFilters(address) {
  const url = new URL(address, location);
  const form = document.querySelector("form.filters.edited");
  if (!form) return url.href;
  for (const field of all("[name]", form)) url.searchParams.delete(field.name);
  for (const field of new FormData(form)) url.searchParams.append(...field);
  return url.href;
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("a[data-filtered]")) target.href = withTypedFilters(target.dataset.filtered);
});

// The rest of the page belongs to one source, so choosing another opens that source's page.
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-opens] select")) location.search = new URLSearchParams({ [target.name]: target.value });
});

// Ticks follow the pager, and nothing else.
const carried = JSON.parse(handedOver("ticks"));
// A link that was opened in another tab leaves its ticks behind, for a page that is not this one.
const tickedBefore = new Set(carried?.to === location.href ? carried.ids : []);
for (const box of all("[data-pick]")) box.checked = tickedBefore.delete(box.value);
const ticks = () => [...tickedBefore, ...all("[data-pick]:checked").map((box) => box.value)];

document.addEventListener("click", ({ target }) => {
  if (!target.matches(".pager a")) return;
  sessionStorage.setItem("ticks", JSON.stringify({ to: target.href, ids: ticks() }));
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-every]")) {
    for (const box of all("[data-pick]", target.closest("table"))) box.checked = target.checked;
  } else if (target.matches("[type=file]")) {
    const { maxBytes, tooLarge } = target.dataset;
    target.setCustomValidity(target.files[0]?.size > maxBytes ? tooLarge : "");
    target.reportValidity();
  }
});
