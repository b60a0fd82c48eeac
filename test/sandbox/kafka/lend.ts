import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import type { RunningKafka } from "./start.ts";

/** Each socket answers with its cluster's facts as JSON, or with `{error}`. */
export type PairSockets = Record<"a" | "b", string>;

export function socketsIn(dir: string): PairSockets {
  return { a: join(dir, "a.sock"), b: join(dir, "b.sock") };
}

/** Serves two clusters from `dir`, and starts each only when it is first asked for. Gives the way to stop them. */
export async function lendPair(dir: string): Promise<() => Promise<void>> {
  const stops = await Promise.all(Object.entries(socketsIn(dir)).map(([name, path]) => lend(dir, name, path)));
  return async () => {
    await Promise.all(stops.map((stop) => stop()));
  };
}

async function lend(dir: string, name: string, path: string): Promise<() => Promise<void>> {
  let cluster: Promise<RunningKafka> | undefined;
  const server = createServer(async (socket) => {
    socket.on("error", () => socket.destroy());
    cluster ??= import("./start.ts").then(({ startKafka }) => startKafka({ dir, name }));
    const answer = await cluster.then(
      ({ description, admin, caPem, endpoints, dataDirs }) => ({ description, admin, caPem, endpoints, dataDirs }),
      (error: Error) => ({ error: error.message }),
    );
    socket.end(JSON.stringify(answer));
  });
  await once(server.listen(path), "listening");
  return async () => {
    server.close();
    await (await cluster?.catch(() => undefined))?.stop();
  };
}
