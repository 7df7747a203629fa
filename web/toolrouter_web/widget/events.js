// What the service says of itself, and the events of an answer.

/**
 * @typedef {{name: string, examples: string[]}} Tool
 * @typedef {object} Meta
 * @property {string[]} [features]
 * @property {string[]} [suggestions]
 * @property {Tool[]} [tools]
 * @property {{deadline?: number}} [limits]
 */

/** @type {Meta} */
let meta = {};
/** @type {Promise<void> | undefined} */
let metaRequest;

/** Fetch `/agent/meta` once for a visitor, or again after a failure. Questions work without it. */
function loadMeta() {
  const address = `${SERVICE}meta?language=${LANGUAGE || LOCALE.language}`;
  const asker = visitor();
  metaRequest ??= fetch(address, { headers: authorization() })
    .then((response) => (response.status === 401 ? fetch(address) : response))
    .then((response) => (response.ok ? response.json() : Promise.reject()))
    .then((body) => void (asker === visitor() && (meta = body)))
    .catch(() => (metaRequest = undefined));
  return metaRequest;
}

function forgetMeta() {
  meta = {};
  metaRequest = undefined;
}

/**
 * The events of one answer. A service that stays silent past its own deadline is given up on.
 * @param {string} route
 * @param {object} body
 * @param {AbortController} control
 * @returns {AsyncGenerator<any>}
 */
async function* events(route, body, control) {
  let timer = 0;
  const wait = () => {
    clearTimeout(timer);
    timer = setTimeout(() => control.abort(), ((meta.limits?.deadline ?? 60) + 15) * 1000);
  };
  try {
    wait();
    const response = await post(route, body, control.signal);
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    while (reader) {
      const { done, value } = await reader.read();
      if (done) return;
      wait();
      const lines = (rest + value).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
    }
  } finally {
    clearTimeout(timer);
  }
}
