import { rootCertificates } from "node:tls";
import { z } from "zod";
import { tryParseJson } from "../../../common/json.ts";
import { messageOf, printable } from "../../../common/text.ts";
import type { Allowlist, Login } from "../../api/model/connection.ts";
import { BrokerError } from "../../api/model/errors.ts";
import { guardedConnector } from "../../net/dial-guard.ts";
import { undici } from "../../net/undici.ts";

const TIMEOUT_MS = 5000;
const replySchema = z.object({ access_token: z.string() });

/**
 * Fetches an access token by OAuth's client credentials flow. The Cluster's CA is trusted besides the public ones,
 * since one authority often signs the certificates of both the brokers and the token issuer.
 */
export async function fetchToken(
  { tokenUrl, clientId, scope }: NonNullable<Login["oauth"]>,
  clientSecret: string,
  ca: string | undefined,
  allowlist: Allowlist | undefined,
): Promise<string> {
  const { host } = new URL(tokenUrl);
  const connect = guardedConnector(allowlist, { ca: ca && [...rootCertificates, ca] });
  const { Agent, request } = undici();
  const dispatcher = new Agent({ connect, maxResponseSize: 1024 * 1024 });
  const basic = Buffer.from([clientId, clientSecret].map(encodeURIComponent).join(":")).toString("base64");
  try {
    const { statusCode, body } = await request(tokenUrl, {
      dispatcher,
      method: "POST",
      signal: AbortSignal.timeout(TIMEOUT_MS),
      headers: { authorization: `Basic ${basic}`, "content-type": "application/x-www-form-urlencoded" },
      body: String(new URLSearchParams({ grant_type: "client_credentials", ...(scope && { scope }) })),
    });
    const token = replySchema.safeParse(tryParseJson(await body.text())).data?.access_token;
    if (statusCode === 200 && token) return token;
    const code = statusCode >= 500 || statusCode === 429 ? "unavailable" : "authFailed";
    throw new BrokerError(code, `${host} answered ${statusCode} and gave no token for ${clientId}.`);
  } catch (error) {
    if (error instanceof BrokerError) throw error;
    throw new BrokerError("unavailable", `${host} cannot be asked for a token: ${printable(messageOf(error), 200)}.`);
  } finally {
    await dispatcher.destroy();
  }
}
