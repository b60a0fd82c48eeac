/** How a driver's addresses are written out in full. Apart from the drivers, so that the plugin need not load them. */
export interface EndpointForm {
  fits(endpoint: string, plaintext: boolean): boolean;
  /** For someone whose endpoint does not fit. */
  hint: string;
  hasMetrics: boolean;
  /** What `kubectl create secret` takes for the usual kind of login. */
  secretFlags: string;
  /** Whether a login is a token, which nobody can make for a replicator, so that a Remote must be given its own. */
  takesTokens?: boolean;
}

const PASSWORD = "--from-literal=username=USER --from-file=password=FILE";

const isUrl: EndpointForm["fits"] = (endpoint, plaintext) => endpoint.startsWith(plaintext ? "http://" : "https://");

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
