import { expect } from "vitest";
import { standbyStateOf } from "../../brokers/api/pipe/position-sync.ts";
import { waitFor } from "../sandbox/process.ts";
import { consumedOf, firstWriting, neverRefused, readChunks, sinkOptions, syncerStart } from "../support/copying.ts";
import { type Clause, groupOf, newTopic, numbersOf, produceNumbers } from "./harness.ts";

export function positionClauses(clause: Clause): void {
  clause("what is consumed is a lower bound that reaches the truth, while records keep arriving", async (subject) => {
    const topic = await newTopic(subject);
    const source = subject.broker.source([{ name: topic }], [groupOf(topic)]);
    await produceNumbers(subject, topic, 6);
    await subject.cluster.consume(topic, 0, 4);
    const readings: number[] = [];
    await waitFor("the position to show", async () => {
      const offset = (await consumedOf(source))?.offsets[`${topic}/0`];
      if (offset !== undefined) readings.push(offset);
      // A growing end is what would make a careless reading overshoot.
      if (readings.length < 10) await produceNumbers(subject, topic, 1);
      return offset !== undefined && offset >= 4;
    });
    expect(Math.max(...readings)).toBe(4);
  });

  clause("following acks leaves the standby exactly the unconsumed records", async (subject) => {
    const standby = await subject.standby();
    const name = await newTopic(subject);
    await newTopic(standby, { name });
    const id = `${name}/0`;
    const source = subject.broker.source([{ name }], [groupOf(name)]);
    const sink = standby.broker.sink([{ name }], sinkOptions());
    sink.open(id, firstWriting(name));
    const positionSyncer = sink.positionSyncer(source, syncerStart(id));

    for (const n of [0, 1, 2, 3, 4, 5]) {
      await subject.cluster.produce(name, { payload: `{"n":${n}}`, key: "k" });
      const chunk = (await readChunks(source, id, n + 1, 1))[n];
      if (chunk) await sink.write(id, chunk, neverRefused);
      await standby.cluster.read(name, n + 1);
      await positionSyncer.survey({ [id]: n + 1 });
    }
    await subject.cluster.consume(name, 0, 3);
    const consumed = await waitFor("three acks to show", async () => {
      const reading = await consumedOf(source);
      return reading?.offsets[id] === 3 ? reading : undefined;
    });
    expect(await positionSyncer.position(consumed).apply({}, false)).toBe(true);
    expect(standbyStateOf(positionSyncer.state(id))).toMatchObject({ checked: 6, unreplicated: [], expired: 0 });
    expect(numbersOf((await standby.cluster.consumeRest?.(name)) ?? [])).toEqual([3, 4, 5]);
  });
}
