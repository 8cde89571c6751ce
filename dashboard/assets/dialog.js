// Dialogs, and the word that follows a change.

import { $, h, show } from "./dom.js";
import { sentence } from "./format.js";
import { refresh } from "./place.js";

const toastFor = 7000;
let toastTimer;

function toast(text) {
  show($("#toast"), `${sentence(text)}.`);
  $("#toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), toastFor);
}

// done says what a change did, and reads the view again.
export function done(text) {
  toast(text);
  refresh();
}

// attempt wraps an action that has no dialog in which to show its failure.
export const attempt = (action) => (data) => action(data).catch((error) => toast(`Could not change ${data.name ?? "that"}: ${error.message}`));

// vacant waits until no dialog is open.
async function vacant() {
  for (let busy; (busy = $("dialog[open]")); ) await new Promise((closed) => busy.addEventListener("close", closed, { once: true }));
}

// open shows a form that stays until save succeeds and returns what it did. explain
// may show a failure itself, and returns what is left to say.
//
// A save that was sent cannot be called back. Its form can be closed meanwhile, and
// returns with all that was typed if the save fails.
export function open(dialog, { title, body, verb, tone, save, explain = (error) => error.message }) {
  const trouble = h("p", { class: "notice bad", role: "alert", hidden: true });
  const cancel = h("button", { type: "button" }, save ? "Cancel" : "Close");
  const submit = h("button", { class: tone, hidden: !save }, verb);
  const form = h("form", { novalidate: true },
    h("header", null, h("h2", { id: `${dialog.id}-title` }, title)), h("div", { class: "body" }, body), h("footer", null, trouble, cancel, submit));
  const showing = () => dialog.open && form.isConnected;

  function reveal() {
    dialog.replaceChildren(form);
    dialog.showModal();
  }

  function showSaving(saving) {
    submit.disabled = saving;
    show(submit, saving ? "Saving…" : verb);
    show(cancel, saving ? "Hide" : "Cancel");
  }

  cancel.addEventListener("click", () => dialog.close());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    showSaving(true);
    try {
      done(await save());
      if (showing()) dialog.close();
    } catch (error) {
      if (!showing()) {
        toast(`${title}: not saved`);
        await vacant().then(reveal);
      }
      const text = explain(error);
      trouble.hidden = !text;
      show(trouble, `${sentence(text)}.`);
      showSaving(false);
    }
  });
  // A form that arrives late must not replace one that is in use.
  if (!$("dialog[open]")) reveal();
}

// confirm asks before a change, and gives save the note that was typed.
export function confirm(title, body, verb, save) {
  const note = noteField();
  open($("#confirm"), { title, body: [body, note.element], verb, tone: "danger", save: () => save(note.read()) });
}

export function noteField() {
  const input = h("input", { name: "note", maxlength: 200, autocomplete: "off", placeholder: "Why? It is kept in the history." });
  return { element: h("label", { class: "field" }, h("span", null, "Note"), input), read: () => input.value.trim() };
}
