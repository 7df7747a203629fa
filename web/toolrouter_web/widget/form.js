// The form that asks for a tool's arguments.

/**
 * @typedef {{tool: string, fields: Field[]}} Form
 *
 * @typedef {object} Field
 * @property {string} name
 * @property {string} label
 * @property {"text" | "verbatim" | "paste" | "number" | "boolean" | "date" | "choice"} type
 * @property {boolean} required
 * @property {unknown} [value] Updated as the visitor types, so a change of page loses nothing.
 * @property {unknown[]} [choices]
 */

/**
 * @param {Form} form
 * @param {boolean} needsTitle The answer above it does not say what the form is for.
 * @param {Conversation} conversation
 */
function renderForm({ tool, fields }, needsTitle, conversation) {
  /** @param {Event} event */
  function submit(event) {
    event.preventDefault();
    const filled = fields.filter(({ value }) => (value ?? "") !== "");
    const args = Object.fromEntries(filled.map(({ name, value }) => [name, value]));
    const lines = filled.map(({ label, value }) => `${label}: ${formatValue(value)}`);
    conversation.ask(lines.join("\n") || toolLabel(tool), { tool, args });
  }

  const rows = fields.map((field) => {
    const label = field.required ? field.label : say("optional", { label: field.label });
    return el("label", {}, el("small", {}, label), renderField(field));
  });
  return el(
    "form",
    { onsubmit: submit, oninput: () => conversation.save() },
    needsTitle && el("b", {}, toolLabel(tool)),
    ...rows,
    el("button", { class: "chip primary" }, say("submit")),
  );
}

/** @param {Field} field */
function renderField(field) {
  const required = field.required ? "" : null;
  const choices = field.type === "boolean" ? [true, false] : field.choices;
  if (choices) {
    const entries = choices.map((choice) => el("option", {}, formatValue(choice)));
    const select = el("select", { required }, el("option"), ...entries);
    select.selectedIndex = choices.indexOf(field.value) + 1;
    select.addEventListener("input", () => {
      field.value = choices[select.selectedIndex - 1];
    });
    return select;
  }

  const text = formatValue(field.value ?? "");
  const isVerbatim = field.type === "verbatim" || field.type === "paste";
  let control;
  if (isVerbatim) {
    const uncorrected = { spellcheck: "false", autocapitalize: "off", autocorrect: "off" };
    control = el("textarea", { required, rows: 4, class: "verbatim", ...uncorrected });
  } else if (/[\r\n]/.test(text)) {
    // An input would drop the line breaks.
    control = el("textarea", { required, rows: 4 });
  } else {
    control = el("input", { required, type: field.type, step: "any", dir: "auto" });
  }
  control.value = text;
  control.addEventListener("input", () => {
    field.value = control.value;
  });
  return control;
}
