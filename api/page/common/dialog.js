// A question that stays open until its action has worked, or is called off.

import { button, h, row, submit } from "./dom.js";
import { action, problemLine } from "./tasks.js";

/** `act` is given the form's values. Where the action is dangerous, Enter calls it off. */
export function ask({ title, body, verb, isDangerous = false, act }) {
  const problem = problemLine();
  const onsubmit = action(problem, async (values) => {
    await act(values);
    dialog.close();
  });
  const back = button("Go back", () => dialog.close(), { autofocus: isDangerous });
  const go = submit(verb, isDangerous ? { class: "danger" } : {});
  const form = h("form", { class: "stack", onsubmit }, h("h2", {}, title), body, problem);
  form.append(row(go, back));
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  document.body.append(dialog);
  dialog.showModal();
  return form;
}
