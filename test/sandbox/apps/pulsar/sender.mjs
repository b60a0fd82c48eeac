import { connect, TIMEOUT_MS } from "./broker.mjs";

/** Pulsar checks a WebSocket's rights only as it opens, so a fence would never stop one that stayed open. */
const RENEW_MS = 1000;

export function sender(settings) {
  const open = connect(settings);
  const waiting = new Map();
  let current;
  let sent = 0;

  function lease() {
    const next = { users: 0, session: open("producer", "", ({ context, result }) => waiting.get(context)?.(result)) };
    next.session.then((session) => setTimeout(() => retire(next), session ? RENEW_MS : 0));
    return next;
  }

  function retire(old) {
    if (current === old) current = undefined;
    if (old.users === 0) old.session.then((session) => session?.close());
  }

  return async (key, value) => {
    current ??= lease();
    const [mine, context] = [current, String(sent++)];
    mine.users++;
    try {
      const session = await mine.session;
      if (!session?.isOpen()) return undefined;
      const result = await new Promise((resolve) => {
        waiting.set(context, resolve);
        setTimeout(resolve, TIMEOUT_MS);
        session.send({ key, context, payload: Buffer.from(value).toString("base64") });
      });
      return result === "ok" ? session.url : undefined;
    } finally {
      waiting.delete(context);
      mine.users--;
      if (current !== mine) retire(mine);
    }
  };
}
