// A question that stays open until its action has worked, or is called off.

import { button, h, row, submit } from "./dom.js";
import { action, problemLine } from "./tasks.js";

/**
 * `act` is given the form's values, and a signal that aborts when the question closes.
 * Where the action is dangerous, Enter calls it off.
 */
export function ask({ title, body, verb, isDangerous = false, act }) {
  const [problem, closing] = [problemLine(), new AbortController()];
  const onsubmit = action(problem, async (values) => {
    await act(values, closing.signal);
    dialog.close();
  });
  const back = button("Go back", () => dialog.close(), { autofocus: isDangerous });
  const go = submit(verb, isDangerous ? { class: "danger" } : {});
  const form = h("form", { class: "stack", onsubmit }, h("h2", {}, title), body, problem);
  form.append(row(go, back));
  const opener = document.activeElement.name;
  const onclose = () => {
    closing.abort();
    dialog.remove();
    // The control that opened it may have been drawn anew meanwhile.
    if (opener && document.activeElement === document.body)
      document.querySelector(`main [name="${CSS.escape(opener)}"]`)?.focus();
  };
  const dialog = h("dialog", { "aria-label": title, onclose }, form);
  document.body.append(dialog);
  dialog.showModal();
  return form;
}
