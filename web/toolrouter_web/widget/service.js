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

const REFUSALS = new Map([
  [401, "expired"],
  [403, "not_enabled"],
  [413, "too_long"],
  [429, "quota"],
  [404, "gone"],
  [410, "gone"],
]);

/** @returns {Record<string, string>} */
const authorization = () => (identity.token ? { Authorization: `Bearer ${identity.token}` } : {});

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
      headers: authorization(),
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
  if (status === 403) {
    console.warn(
      `toolrouter: refused. Add ${location.origin} to the service's \`origins\` setting.`,
    );
  }
  const key = REFUSALS.get(status);
  const when = inTime(Number(response.headers.get("Retry-After")));
  return new Refusal(key ? say(key, { when }) : String(err), status);
}
