
// When a file is chosen, shows its first rows.

document.addEventListener("change", async ({ target }) => {
  const place = target.matches("[type=file]") && target.form.querySelector("[data-preview]");
  if (!place) return;
  const form = target.form;
  const turn = (form.previewing = Symbol());
  place.replaceChildren();
  const answer = target.files.length ? await send(form, place.dataset.preview, notice.dataset.undrawn) : {};
  if (form.previewing !== turn) return;
  place.innerHTML = answer.html ?? "";
  if (answer.refusal) tell(form, "alert", answer.refusal);
});
