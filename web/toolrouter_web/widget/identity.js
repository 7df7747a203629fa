// Who the page says that the visitor is. Only the service verifies the token.

/** @typedef {(reason: {refused: boolean}) => Promise<string | null> | string | null} GetToken */

const identity = {
  token: options.token ?? "",
  /** @type {GetToken | undefined} */
  getToken: undefined,
  /** @type {Promise<void> | undefined} The call to `getToken` that is under way. */
  renewal: undefined,
};

/**
 * The claims of a JWT, or none for any other token.
 * @param {string} token
 * @returns {{sub?: unknown, exp?: number}}
 */
function tokenClaims(token) {
  try {
    const payload = token.split(".")[1].replaceAll("-", "+").replaceAll("_", "/");
    return JSON.parse(atob(payload)) ?? {};
  } catch {
    return {};
  }
}

/** The key of the current visitor's conversation. Only the owner's token has no subject. */
function visitorKey() {
  if (!identity.token) return "guest";
  const { sub } = tokenClaims(identity.token);
  return sub == null ? "owner" : `visitor:${sub}`;
}

/** Ask the page for a token when there is none, it is about to expire, or it was refused. */
async function renewToken(refused = false) {
  await identity.renewal;
  const { token, getToken } = identity;
  const expiresSoon = (tokenClaims(token).exp ?? Infinity) * 1000 < Date.now() + 10_000;
  const isUsable = token && !expiresSoon && !refused;
  if (!getToken || isUsable) return;
  identity.renewal ??= requestToken(getToken, refused).then(() => {
    identity.renewal = undefined;
  });
  await identity.renewal;
}

/**
 * @param {GetToken} getToken
 * @param {boolean} refused
 */
async function requestToken(getToken, refused) {
  const oldToken = identity.token;
  try {
    /** @type {Promise<never>} */
    const timeout = new Promise((_, reject) => setTimeout(reject, 10_000, "no reply in 10 s"));
    const newToken = await Promise.race([getToken({ refused }), timeout]);
    // The page may have changed visitor while this one's token was on its way.
    if (identity.token === oldToken && identity.getToken === getToken) {
      identity.token = newToken?.trim() ?? "";
    }
  } catch (error) {
    console.warn("toolrouter: getToken failed.", error);
  }
}
