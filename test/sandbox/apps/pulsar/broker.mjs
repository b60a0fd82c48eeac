import { Agent, WebSocket } from "undici";
import { report } from "../trouble.mjs";

export const TIMEOUT_MS = 2000;

/** Gives `open(kind, rest, onFrame)` for one topic of Pulsar's WebSocket API. It resolves to undefined on failure. */
export function connect({ endpoints, topic, password, ca }) {
  const dispatcher = new Agent({ connect: { ca } });
  const headers = { authorization: `Bearer ${password}` };
  let turn = 0;

  return async function open(kind, rest, onFrame) {
    const url = endpoints[turn++ % endpoints.length];
    const address = `${url.replace(/^http/, "ws")}/ws/v2/${kind}/persistent/public/default/${topic}${rest}`;
    const socket = new WebSocket(address, { dispatcher, headers });
    const session = {
      url,
      closed: new Promise((resolve) => socket.addEventListener("close", resolve)),
      isOpen: () => socket.readyState === WebSocket.OPEN,
      send: (frame) => socket.send(JSON.stringify(frame)),
      close: () => socket.close(),
    };
    socket.addEventListener("message", ({ data }) => onFrame(JSON.parse(data), session));
    await new Promise((resolve) => {
      for (const event of ["open", "close"]) socket.addEventListener(event, resolve);
      setTimeout(resolve, TIMEOUT_MS);
    });
    report(url, session.isOpen() ? "" : "refused, or no answer");
    if (session.isOpen()) return session;
    socket.close();
    return undefined;
  };
}
