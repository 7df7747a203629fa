// Who the page says that the visitor is. Only the service verifies it.

/** @typedef {(why: {refused: boolean}) => Promise<string | null> | string | null} TokenSource */

const identity = {
  token: options.token ?? "",
  /** @type {TokenSource | undefined} */
  source: undefined,
  /** @type {Promise<undefined> | undefined} The call under way, which others wait for. */
  renewal: undefined,
};

/**
 * @param {string} token
 * @returns {{sub?: unknown, exp?: number}}
 */
function claims(token) {
  try {
    return JSON.parse(atob(token.split(".")[1].replace(/-/g, "+").replace(/_/g, "/"))) ?? {};
  } catch {
    return {};
  }
}

/** Whose conversation may be shown. The owner's token is the one without a subject. */
function visitor() {
  if (!identity.token) return "guest";
  const { sub } = claims(identity.token);
  return sub == null ? "owner" : `visitor:${sub}`;
}

/** Ask the page for a token when there is none, it is about to expire, or it was refused. */
async function renewToken(refused = false) {
  await identity.renewal;
  const { token, source } = identity;
  const expiring = (claims(token).exp ?? Infinity) * 1000 < Date.now() + 10_000;
  if (!source || (token && !expiring && !refused)) return;
  await (identity.renewal ??= takeToken(source, refused).then(
    () => (identity.renewal = undefined),
  ));
}

/**
 * @param {TokenSource} source
 * @param {boolean} refused
 */
async function takeToken(source, refused) {
  const { token } = identity;
  try {
    /** @type {Promise<never>} */
    const tooLate = new Promise((_, reject) => setTimeout(reject, 10_000, "no reply in 10 s"));
    const fresh = await Promise.race([source({ refused }), tooLate]);
    // The page may have changed visitor while this one's token was on its way.
    const current = identity.token === token && identity.source === source;
    if (current) identity.token = fresh?.trim() ?? "";
  } catch (error) {
    console.warn("toolrouter: getToken failed.", error);
  }
}
