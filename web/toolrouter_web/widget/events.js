// What the service says about itself, and the event stream of an answer.

/**
 * @typedef {object} Meta
 * @property {string[]} [features]
 * @property {string[]} [suggestions]
 * @property {{name: string, examples: string[]}[]} [tools]
 * @property {{deadline?: number}} [limits]
 */

/** @type {Meta} */
let meta = {};
/** @type {Promise<void> | undefined} */
let metaRequest;

/** Fetch `/agent/meta` once for a visitor, or again after a failure. Questions work without it. */
function loadMeta() {
  metaRequest ??= fetchMeta().catch(() => {
    metaRequest = undefined;
  });
  return metaRequest;
}

async function fetchMeta() {
  const url = `${SERVICE_URL}meta?language=${PAGE_LANGUAGE}`;
  const visitor = visitorKey();
  let response = await fetch(url, { headers: authHeaders() });
  if (response.status === 401) response = await fetch(url);
  if (!response.ok) throw new Error(response.statusText);
  const body = await response.json();
  if (visitor === visitorKey()) meta = body;
}

function clearMeta() {
  meta = {};
  metaRequest = undefined;
}

function isFeedbackOn() {
  return !!meta.features?.includes("feedback");
}

/**
 * The events of one answer. The request is aborted if the service is silent past its own deadline.
 * @param {string} route
 * @param {object} body
 * @param {AbortController} controller
 * @returns {AsyncGenerator<any>}
 */
async function* streamEvents(route, body, controller) {
  let timer = 0;

  function restartTimeout() {
    clearTimeout(timer);
    const seconds = (meta.limits?.deadline ?? 60) + 15;
    timer = setTimeout(() => controller.abort(), seconds * 1000);
  }

  try {
    restartTimeout();
    const response = await post(route, body, controller.signal);
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let partialLine = "";
    while (reader) {
      const { done, value } = await reader.read();
      if (done) return;
      restartTimeout();
      const lines = (partialLine + value).split("\n");
      partialLine = lines.pop() ?? "";
      for (const line of lines) {
        if (line.startsWith("data:")) yield JSON.parse(line.slice("data:".length));
      }
    }
  } finally {
    clearTimeout(timer);
  }
}
