// Requests to the service.

/** An HTTP error whose message can be shown to the visitor. */
class ServiceError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

const MESSAGE_KEY_BY_STATUS = new Map([
  [401, "expired"],
  [403, "not_enabled"],
  [404, "gone"],
  [410, "gone"],
  [413, "too_long"],
  [429, "quota"],
]);

/** @returns {Record<string, string>} */
function authHeaders() {
  return identity.token ? { Authorization: `Bearer ${identity.token}` } : {};
}

/**
 * Post JSON to a route below `/agent/`. A refused token is renewed once.
 * @param {string} route
 * @param {object} body
 */
async function post(route, body, signal = AbortSignal.timeout(15_000)) {
  // With no JSON content type, a guest's request needs no CORS preflight.
  const send = () =>
    fetch(SERVICE_URL + route, {
      method: "POST",
      body: JSON.stringify(body),
      headers: authHeaders(),
      signal,
    });
  const sender = visitorKey();
  let response = await send();
  if (response.status === 401 && identity.getToken) {
    await renewToken(true);
    if (visitorKey() === sender) response = await send();
  }
  if (!response.ok) throw await errorFrom(response);
  return response;
}

/** @param {Response} response */
async function errorFrom(response) {
  const { status } = response;
  const body = await response.json().catch(() => null);
  // The service always sends an error event. Of a proxy's replies, only these two say what to do.
  if (!body?.err && status !== 413 && status !== 429) {
    return new ServiceError(say("unreachable"), 502);
  }
  if (status === 403) {
    console.warn(
      `toolrouter: refused. Add ${location.origin} to the service's \`origins\` setting.`,
    );
  }
  const key = MESSAGE_KEY_BY_STATUS.get(status);
  const when = formatWait(Number(response.headers.get("Retry-After")));
  return new ServiceError(key ? say(key, { when }) : String(body.err), status);
}
