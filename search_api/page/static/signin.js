import { post } from "./lib/api.js";
import { button, field } from "./lib/controls.js";
import { fill, h } from "./lib/dom.js";

export function signInView(root, onSignedIn) {
  const token = h("input", { type: "password", required: true, autocomplete: "current-password" });
  const cause = h("p.problem", { role: "alert" });
  const submit = (event) => {
    event.preventDefault();
    post("/session", { token: token.value }).then(onSignedIn, (error) => (cause.textContent = error.message));
  };
  fill(
    root,
    h(
      "form.panel.stack.signin",
      { onsubmit: submit },
      h("h1", {}, "Sign in"),
      h("p.muted", {}, "This server asks for a token. Whoever runs it can give you one."),
      field("Token", token),
      cause,
      button("Sign in", null, { type: "submit", class: "primary" }),
    ),
  );
  token.focus();
}
