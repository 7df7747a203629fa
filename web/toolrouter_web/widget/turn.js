// The layout of one turn: the question, the answer, and what the visitor can do next.

/**
 * @param {Turn} turn
 * @param {Conversation} conversation
 */
function turnView(turn, conversation) {
  const isLast = () => conversation.turns.at(-1) === turn;
  // A reply that failed leaves this turn's form and choices open for another try.
  const isLatest = () => conversation.turns.filter(({ error }) => !error).at(-1) === turn;

  /**
   * @param {string} className
   * @param {() => string | false | undefined} getText
   */
  const textRegion = (className, getText) => region(className, getText, (text) => [text]);

  const question = textRegion("question", () => !turn.isRetry && turn.question);
  question.element.dir = "auto";
  // A long paste scrolls in its own box, so that its answer is in view.
  const isLong = /^.{300}|(\n[^\n]*){6}/s.test(turn.question ?? "");
  if (isLong) question.element.tabIndex = 0;

  const regions = [
    question,
    textRegion("label", () => turn.notice),
    region(
      "steps",
      () => visibleSteps(turn),
      (steps) => steps.map(renderStep),
    ),
    region(
      "reply",
      () => currentAnswer(turn),
      (answer) => renderAnswer(answer, turn),
    ),
    textRegion("progress", () => progressText(turn)),
    textRegion("warning", () => warningText(turn)),
    textRegion("unchanged", () => turn.unchanged && say("unchanged")),
    region(
      "card",
      () => {
        const state = conversation.cardState(turn);
        return { state, isBusy: state === "waiting" && !!conversation.turns.at(-1)?.pending };
      },
      ({ state, isBusy }) => {
        if (!turn.confirm || !state) return [];
        const decide = (/** @type {boolean} */ approve) => conversation.decide(turn, approve);
        return renderCard(turn.confirm, state, isBusy, decide);
      },
    ),
    region(
      "form",
      () => isLatest() && !!turn.form,
      (isOpen) => [
        isOpen && turn.form && renderForm(turn.form, turn.kind !== "clarify", conversation),
      ],
    ),
    region(
      "sign-in",
      () => isLatest() && turn.sign_in,
      (isNeeded) => [isNeeded && renderSignIn()],
    ),
    region(
      "choices",
      () => availableChoices(turn, isLatest()),
      (choices) => choices.map((choice) => renderChoice(choice, conversation)),
    ),
    region(
      "related",
      () => turn.related,
      () => renderRelated(turn, conversation),
    ),
    region(
      "controls",
      () => [turn.pending, isLast(), isFeedbackOn()],
      () => (turn.pending ? [] : renderControls(turn, conversation, isLast())),
    ),
  ];
  const element = el("article", { class: "turn" }, ...regions.map((part) => part.element));

  return {
    element,
    update() {
      const kind = turn.error ? "error" : (turn.kind ?? "notice");
      element.dataset.kind = turn.pending ? "pending" : kind;
      for (const part of regions) part.update();
    },
    /** The finished turn as a screen reader should announce it. */
    spokenText() {
      const selectors = [
        ".label, .reply .prose :is(p, pre, th, td), .reply > .sources, .warning, .unchanged",
        ".card :is(p, dt, dd), .sign-in > *, .choices button",
      ];
      const texts = [...element.querySelectorAll(selectors.join())].map((part) => part.textContent);
      return texts.filter(Boolean).join("\n");
    },
  };
}

/** @param {Turn} turn */
function progressText({ pending, text, queue, decision, toolRefs }) {
  if (!pending || text) return "";
  if (queue) return say("queue", { place: queue });
  if (decision) return say("sending");
  return toolRefs.length ? say("writing") : say("working");
}

/** @param {Turn} turn */
function warningText({ error, incomplete, grounded }) {
  const warnings = [
    error,
    incomplete && say("incomplete"),
    grounded === false && say("ungrounded"),
  ];
  return warnings.filter(Boolean).join(" ");
}
