// A login in one round trip, in which the password is sent as it is.
import assert from "node:assert/strict";
import { LoginRefused } from "../../../brokers/kafka/connection/failures.ts";
import type { Network } from "../../../brokers/kafka/connection/network.ts";
import type { Credentials } from "../../../brokers/kafka/connection/sasl.ts";
import type { Api } from "../../../brokers/kafka/protocol/api.ts";
import { SASL_AUTHENTICATE } from "../../../brokers/kafka/protocol/apis.ts";
import { MECHANISM, type Users } from "../state/users.ts";

export type LoginReply = { user: string } | { refusal: string };

const neverEncoded = (): never => assert.fail("The network in memory encodes nothing.");

export const LOG_IN: Api<[Credentials], LoginReply> = {
  ...SASL_AUTHENTICATE[0],
  encode: neverEncoded,
  parse: neverEncoded,
};

export const authenticate: Network["authenticate"] = async (send, _spoken, credentials, onOffered) => {
  const reply = await send(LOG_IN, credentials);
  onOffered([MECHANISM.name]);
  if ("refusal" in reply) throw new LoginRefused(reply.refusal);
  return undefined;
};

export function answerLogin(users: Users, credentials: Credentials): LoginReply {
  if (credentials.mechanism !== MECHANISM.name || !("password" in credentials))
    return { refusal: "UNSUPPORTED_SASL_MECHANISM" };
  const { username: user, password } = credentials;
  return users.accepts(user, password) ? { user } : { refusal: "SASL_AUTHENTICATION_FAILED" };
}
