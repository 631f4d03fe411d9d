// Asking for a token, where the service needs one. It is kept until the tab closes.

import { button, card, field, h, input, row, submit } from "./dom.js";

export function tokenView() {
  const wasRefused = sessionStorage.getItem("token") !== null;
  const token = input("token", { type: "password", required: true, pattern: "\\s*[!-~]+\\s*" });
  const onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", token.value.trim());
    location.reload();
  };
  requestAnimationFrame(() => token.focus());
  return [
    h("h1", {}, "Sign in"),
    card(
      "This bench needs a token",
      wasRefused && h("p", { class: "problem", role: "alert" }, "That token is not known here."),
      h("form", { onsubmit }, row(field("Token", token), submit("Sign in"))),
    ),
  ];
}

export function signOutButton() {
  const signOut = () => {
    sessionStorage.removeItem("token");
    location.reload();
  };
  return button("Sign out", signOut, { hidden: sessionStorage.getItem("token") === null });
}
