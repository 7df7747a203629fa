// What the service asks back: a choice of buttons, or a form for a tool's arguments.

/**
 * @typedef {{label: string, value: string}} Choice
 * @typedef {{tool: string, fields: Field[]}} Form
 *
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {"text" | "paste" | "number" | "boolean" | "date" | "choice"} type
 * @property {boolean} required
 * @property {unknown} [value] It follows what is typed, so a change of page loses nothing.
 * @property {unknown[]} [choices]
 */

/**
 * @param {Form} form
 * @param {Conversation} conversation
 */
function formView({ tool, fields }, conversation) {
  const rows = fields.map((field) => {
    const words = field.required ? field.label : say("optional", { label: field.label });
    return el("label", {}, el("small", {}, words), controlOf(field));
  });

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    const filled = fields.filter(({ value }) => (value ?? "") !== "");
    const args = Object.fromEntries(filled.map(({ name, value }) => [name, value]));
    const lines = filled.map(({ label, value }) => `${label}: ${valueName(value)}`);
    conversation.ask(lines.join("\n") || toolName(tool), { tool, args });
  }

  const submit = el("button", { class: "chip primary" }, say("submit"));
  return el("form", { onsubmit, oninput: () => conversation.save() }, ...rows, submit);
}

/** @param {unknown} value */
const valueName = (value) =>
  typeof value === "boolean" ? say(value ? "yes" : "no") : plain(value);

/** @param {Field} field */
function controlOf(field) {
  const required = field.required ? "" : null;
  const choices = field.type === "boolean" ? [true, false] : field.choices;
  if (choices) {
    const entries = choices.map((choice) => el("option", {}, valueName(choice)));
    const select = el("select", { required }, el("option"), ...entries);
    select.selectedIndex = choices.indexOf(field.value) + 1;
    select.oninput = () => (field.value = choices[select.selectedIndex - 1]);
    return select;
  }
  const control =
    field.type === "paste"
      ? el("textarea", { required, rows: 4, spellcheck: "false", autocapitalize: "off" })
      : el("input", { required, type: field.type, step: "any", dir: "auto" });
  control.value = plain(field.value ?? "");
  control.oninput = () => (field.value = control.value);
  return control;
}
