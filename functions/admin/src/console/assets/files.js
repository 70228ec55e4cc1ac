
// When a file is chosen, shows its first rows and offers its columns in the form's menus.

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
  const names = all("th", place).map((cell) => cell.textContent).filter(Boolean);
  for (const menu of all("[data-columns]", form)) {
    const chosen = menu.value;
    menu.replaceChildren(menu.options[0], ...names.map((name) => new Option(name, name)));
    // Next month's file has the same columns, so the choices stay.
    menu.value = names.includes(chosen) ? chosen : "";
    if (menu.value !== chosen) menu.dispatchEvent(new Event("input", { bubbles: true }));
  }
});
