import { expect, test } from "vitest";
import { freePort } from "../sandbox/process.ts";
import { listenAt, MANY, resolveManyTo } from "../support/dead-addresses.ts";
import { setUp } from "./harness.ts";

const GAVE_UP = { code: "unavailable", message: expect.stringContaining("no answer within 5s") };

test.concurrent("an endpoint that refuses costs no call, and one that stays silent costs one", async (context) => {
  const { narad, connectWith } = await setUp(context);
  const [refusing, silent] = [await freePort(), await freePort()];
  await listenAt(context, "127.0.0.1", silent);
  const broker = connectWith({ endpoints: [`127.0.0.1:${refusing}`, `127.0.0.1:${silent}`, narad.url] });
  await expect(connectWith({ endpoints: [`127.0.0.1:${refusing}`] }).describe()).rejects.toThrow("ECONNREFUSED");
  await expect(broker.describe()).rejects.toMatchObject(GAVE_UP);
  expect(await broker.describe()).toMatchObject({ nodes: 1 });
});

test.concurrent("a name's silent address is left for the next that takes a connection", async (context) => {
  const { narad, connectWith } = await setUp(context);
  const port = await freePort();
  resolveManyTo(context, ["127.0.0.1", "127.0.0.2", "127.0.0.3"]);
  const silent = await listenAt(context, "127.0.0.1", port);
  await listenAt(context, "127.0.0.3", port, Number(new URL(narad.url).port));
  const broker = connectWith({ endpoints: [`${MANY}:${port}`] });
  await expect(broker.describe()).rejects.toMatchObject(GAVE_UP);
  expect(await broker.describe()).toMatchObject({ nodes: 1 });
  const { dials } = silent;
  await Promise.all([broker.describe(), broker.describe(), broker.describe()]);
  expect(silent.dials).toBe(dials);
});
