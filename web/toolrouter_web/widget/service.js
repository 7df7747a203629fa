// Requests to the service.

/** A failure whose message is a sentence for the visitor. */
class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @type {{features?: string[], suggestions?: string[], limits?: {deadline?: number}}} */
let meta = {};
/** @type {Promise<void> | undefined} */
let metaRequest;

/** Fetch `/agent/meta` once, or again after a failure. Questions work without it. */
function loadMeta() {
  metaRequest ??= fetch(SERVICE + "meta")
    .then((response) => (response.ok ? response.json() : Promise.reject()))
    .then((body) => void (meta = body))
    .catch(() => (metaRequest = undefined));
  return metaRequest;
}

/**
 * @param {string} route
 * @param {object} body
 * @param {AbortSignal} signal
 */
async function post(route, body, signal) {
  // With no JSON content type, a guest's request needs no preflight.
  const send = () =>
    fetch(SERVICE + route, {
      method: "POST",
      body: JSON.stringify(body),
      headers: identity.token ? { Authorization: `Bearer ${identity.token}` } : {},
      signal,
    });
  const sender = visitor();
  let response = await send();
  if (response.status === 401 && identity.source) {
    await renewToken(true);
    if (visitor() === sender) response = await send();
  }
  if (!response.ok) throw await refusal(response);
  return response;
}

/** @param {Response} response */
async function refusal(response) {
  const { status } = response;
  const { err } = (await response.json().catch(() => null)) ?? {};
  // Without an error event, it was a proxy that answered.
  if (!err && status !== 413 && status !== 429) return new Refusal(say("unreachable"), 502);
  if (status === 401 || status === 403 || status === 413 || status === 429) {
    return new Refusal(say(status, inTime(Number(response.headers.get("Retry-After")))), status);
  }
  return new Refusal([404, 410].includes(status) ? say("gone") : String(err), status);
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
