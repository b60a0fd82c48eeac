import { digest } from "../../common/json.ts";
import type { Link } from "../../crds/schema/link.ts";
import { hasStatus } from "../../kube/errors.ts";
import { Failure } from "../cli/exit.ts";
import { connect, type Session } from "./session.ts";
import { poll } from "./wait.ts";

/** How long the operator has to take up a request. */
const PICK_UP_MS = 30_000;
const WITHDRAW_MS = 5000;

export interface Question<Answer> {
  annotation: string;
  /** The annotation's value, less the time. */
  asked: object;
  /** The part of the link's status that answers such requests. */
  answerIn(link: Link): Answer | undefined;
  /** Is shown each state of the answer, and says whether that is the last. */
  isFinal(answer: Answer): boolean;
  timeoutMs: number;
}

/**
 * Asks the operator something about a link in an annotation, waits for the answer in the status, and removes the
 * annotation again however that ends. Neither edit touches the spec, so there is nothing to commit to Git.
 */
export async function ask<Answer extends { request: string }>(
  session: Session,
  { metadata }: Link,
  { annotation, asked, answerIn, isFinal, timeoutMs }: Question<Answer>,
): Promise<Answer> {
  const text = JSON.stringify({ time: new Date(session.api.nowMs()).toISOString(), ...asked });
  const id = digest(text);
  const annotate = ({ api }: Session, value: string | null): Promise<Link> =>
    api.merge("ReplicationLink", metadata, { metadata: { annotations: { [annotation]: value } } });
  await annotate(session, text).catch((error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    throw new Failure(
      "error",
      `This asks the operator through an annotation, so it needs patch on ReplicationLink ${metadata.name}.`,
    );
  });
  let [heardAtMs, isOurs] = [performance.now(), true];
  try {
    return await poll(session, { timeoutMs, otherwise: "The request is withdrawn." }, async () => {
      const link = await session.api.get("ReplicationLink", metadata);
      if (link?.metadata.uid !== metadata.uid)
        throw new Failure("error", `ReplicationLink ${metadata.name} has been deleted.`);
      const answer = answerIn(link);
      isOurs = link.metadata.annotations?.[annotation] === text;
      if (answer?.request === id && isFinal(answer)) return answer;
      if (!isOurs)
        throw new Failure(
          "unknown",
          `Someone has replaced or removed this request on ReplicationLink ${metadata.name}.`,
        );
      if (answer?.request === id) heardAtMs = performance.now();
      if (performance.now() - heardAtMs < PICK_UP_MS) return undefined;
      const cure = "Check that it runs, that its release is this plugin's, and that the link's Remote exists.";
      throw new Failure("unknown", `The operator does not answer for ReplicationLink ${metadata.name}. ${cure}`);
    });
  } finally {
    if (isOurs) await withdraw(session, (it) => annotate(it, null));
  }
}

/** An interruption has closed the session, so that takes another. The operator drops a forgotten answer by itself. */
async function withdraw(session: Session, remove: (session: Session) => Promise<unknown>): Promise<void> {
  const stop = new AbortController();
  const timer = setTimeout(() => stop.abort(), WITHDRAW_MS);
  try {
    await remove(session.stop.aborted ? await connect(session.flags, { ...session, stop: stop.signal }) : session);
  } catch {
    session.terminal.warn("The request could not be removed from the link's annotations.");
  } finally {
    clearTimeout(timer);
    stop.abort();
  }
}
