import { SocksClient } from "socks";
import { Agent, buildConnector, type Dispatcher, ProxyAgent } from "undici";

/** Reaches the API server through a kubeconfig's `proxy-url`. `connect` has the TLS settings for the server itself. */
export function proxyDispatcher(
  proxyUrl: string,
  connect: buildConnector.BuildOptions,
  keepAliveTimeout: number,
): Dispatcher {
  if (!proxyUrl.startsWith("socks")) return new ProxyAgent({ uri: proxyUrl, requestTls: connect, keepAliveTimeout });
  return new Agent({ connect: socksConnector(new URL(proxyUrl), connect), keepAliveTimeout });
}

/** undici's own SOCKS support is experimental: it prints a warning, and sends an IP address as the TLS server name. */
function socksConnector(url: URL, connect: buildConnector.BuildOptions): buildConnector.connector {
  const startTls = buildConnector(connect);
  const proxy = {
    type: url.protocol.startsWith("socks4") ? 4 : 5,
    host: url.hostname.replace(/^\[|\]$/g, ""),
    port: Number(url.port || 1080),
    userId: decodeURIComponent(url.username),
    password: decodeURIComponent(url.password),
  } as const;
  return (target, done) => {
    const isTls = target.protocol === "https:";
    const destination = { host: target.hostname, port: Number(target.port || (isTls ? 443 : 80)) };
    SocksClient.createConnection({ proxy, command: "connect", destination })
      .then(({ socket }) => (isTls ? startTls({ ...target, httpSocket: socket }, done) : done(null, socket)))
      .catch((error: Error) => done(error, null));
  };
}
