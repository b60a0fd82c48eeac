/**
 * What `kubectl understudy init` needs to know of a driver. Kept apart from the drivers, so that the plugin loads none.
 */
export interface EndpointForm {
  fits(endpoint: string, plaintext: boolean): boolean;
  /** Shown to a user whose endpoint does not fit. */
  hint: string;
  /** Whether the driver reads `Cluster.spec.metricsEndpoints`. Only Narad's does, to learn what has been consumed. */
  hasMetrics: boolean;
  /** The flags of `kubectl create secret` for the driver's usual kind of login. */
  secretFlags: string;
  /** Whether logins are tokens. The operator cannot create a token, so a Remote must be given its own logins. */
  takesTokens?: boolean;
}

const PASSWORD = "--from-literal=username=USER --from-file=password=FILE";

const isUrl: EndpointForm["fits"] = (endpoint, plaintext) => endpoint.startsWith(plaintext ? "http://" : "https://");

/** By driver name. Every driver that can serve applications has a form, which a test checks. `init` writes no archive. */
export const ENDPOINT_FORMS = new Map<string, EndpointForm>([
  [
    "kafka",
    {
      fits: (endpoint) => /^(\w+:\/\/)?[^/@;=]+:\d+$/.test(endpoint),
      hint: "Kafka's endpoints are HOST:PORT.",
      hasMetrics: false,
      secretFlags: PASSWORD,
    },
  ],
  [
    "narad",
    {
      fits: isUrl,
      hint: "Narad's endpoints are URLs: https://HOST, or http://HOST with --plaintext.",
      hasMetrics: true,
      secretFlags: PASSWORD,
    },
  ],
  [
    "pulsar",
    {
      fits: isUrl,
      hint: "Pulsar's endpoints are its admin API's URLs: https://HOST, or http://HOST with --plaintext.",
      hasMetrics: false,
      secretFlags: "--from-file=token=FILE",
      takesTokens: true,
    },
  ],
]);
