import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { range } from "../../common/collections.ts";
import { type Scene, verifyScene } from "./logs.ts";

type Case = [title: string, scene: Scene, found: string[], leftOut?: object];

function cases(all: Case[], common: Partial<Scene> = {}): void {
  test.for(all)("%s", async ([, scene, found, leftOut = {}]) => {
    const outcome = await verifyScene({ ...common, ...scene, topic: { ...common.topic, ...scene.topic } });
    expect([outcome.found, outcome.leftOut]).toEqual([found, leftOut]);
  });
}

const words = (from: number, to: number, mark = "") =>
  range(from, to)
    .map((n) => `r${n}${mark}`)
    .join(" ");
/** Every record with a number below this has outlived it. */
const keptUpTo = (seconds: number) => ({ keptMs: ((500 - seconds) * 1000) / 0.9 });

describe("records", () => {
  cases([
    ["markers and aborted records do not count", { a: "_ r1 _ _ r2 r3", b: "r1' r2' r3'" }, []],
    ["a dropped record", { a: "r1 r2 r3 r4", b: "r1' r3' r4'" }, ["missing a 1"]],
    ["a changed record", { a: "r1 r2 r3", b: "r1' x2' r3'" }, ["changed a 1"]],
    ["a changed last record", { a: "r1 r2", b: "r1' x2'" }, ["changed a 1"]],
    ["a changed timestamp", { a: "r1 r2 r3", b: "r1' r2@9' r3'" }, ["changed a 1"]],
    ["a doubled record", { a: "r1 r2 r3", b: "r1' r2' r2' r3'" }, ["doubled b 2"]],
    ["one of several equal records dropped", { a: "r1 r1 r1 r2", b: "r1' r1' r2'" }, ["missing a 2"]],
    ["a record written to the standby", { a: "r1 r2", b: "r1' x7 r2'" }, ["extra b 1"]],
    ["the same, although the source has expired records", { a: "r1 | r2", b: "r2' x7" }, ["extra b 1"]],
    ["a link that stays behind is not known to differ", { a: "r1 r2 r3", b: "r1'" }, ["notCopiedYet? a 1"]],
    [
      "copies that arrive meanwhile are waited for",
      { a: "r1 r2", b: "r1'", meanwhile: ({ a, b }) => void (a.words.push("r3") && b.words.push("r2'", "r3'")) },
      [],
    ],
    [
      "a topic that was once compacted is not known to differ",
      { a: "r1 # r3", b: "r1' r2' r3'" },
      ["notCompared? b 1"],
    ],
    [
      "each side's own records, in an active-active link",
      { a: "r1 s2' r3", b: "s2 r1' r3'", orders: { twoWay: true } },
      [],
    ],
    [
      "a drop in its second direction",
      { a: "s1' s3'", b: "s1 s2 s3 s4", orders: { twoWay: true } },
      ["missing b 1", "notCopiedYet? b 3"],
    ],
  ]);

  test("both sides have the same count and hash unless they differ, and nothing shows a record", async () => {
    const { partitions } = await verifyScene({ a: "secret1 secret2", b: "secret2' secret1'" });
    expect(partitions).toMatchObject([{ result: "same", source: { records: 2 }, target: partitions[0]?.source }]);
    const changed = await verifyScene({ a: "k=secret1 k=secret2", b: "k=secret1' k=other2'" });
    expect(changed.partitions[0]?.source?.hash).not.toBe(changed.partitions[0]?.target?.hash);
    expect(JSON.stringify(changed)).not.toMatch(/secret|other2/);
  });

  test("the same records have another hash in another run, so a guess cannot be tried", async () => {
    const hashIn = async (run: string) =>
      (await verifyScene({ a: "r1", b: "r1'", orders: { run } })).partitions[0]?.source?.hash;
    expect(await hashIn("first")).not.toBe(await hashIn("second"));
  });

  test("a side that cannot be read is unknown, with the reason", async () => {
    const reader = { read: () => Promise.reject(new Error("No leader.")) };
    const { findings, partitions } = await verifyScene({ a: "r1", b: "r1'", reader });
    expect([findings, partitions]).toMatchObject([
      [{ message: "t/0 was not compared. No leader." }],
      [{ result: "unknown" }],
    ]);
  });

  test("reading keeps to the link's limit on bytes", async () => {
    const scene = { a: words(0, 30), b: words(0, 30, "'"), orders: { maxBytesPerSecond: 100 } };
    expect((await verifyScene(scene)).waitedMs).toBe(20_000);
  });
});

describe("retention, purges and older records", () => {
  cases([
    ["the standby keeps what the source has purged", { a: "r1 r2 | r3 r4", b: "r1' r2' r3' r4'" }, [], { expired: 2 }],
    ["the source has purged everything", { a: "r1 r2 |", b: "r1' r2'" }, [], { expired: 2 }],
    ["the same with timestamps out of order", { a: "r9 r1 | r3 r2", b: "r9' r1' r3' r2'" }, [], { expired: 2 }],
    ["a purge among equal records", { a: "r1 r1 | r1 r2", b: "r1' r1' r1' r2'" }, [], { expired: 2 }],
    [
      "the standby has expired records first",
      { a: "r1 r2 r9", b: "r1' r2' | r9'", topic: keptUpTo(5) },
      [],
      { expired: 2 },
    ],
    ["or is capped by size", { a: "r1 r2 r9", b: "r1' r2' | r9'", topic: { keptMs: undefined } }, [], { expired: 2 }],
    [
      "the standby has lost records before their time",
      { a: "r1 r7 r9", b: "r1' r7' | r9'", topic: keptUpTo(5) },
      ["missing a 1"],
      { expired: 1 },
    ],
    ["a drop after the expired records", { a: "r1 | r2 r3 r4", b: "r1' r2' r4'" }, ["missing a 2"], { expired: 1 }],
    ["attached and adopted records", { a: "r1 r2 r3", b: "x1 r3'", starts: [2, 1] }, [], { beforeLink: 3 }],
    ["an adopted copy is not a doubled one", { a: "r1 r2", b: "r1 r1' r2'", starts: [0, 1] }, [], { beforeLink: 1 }],
  ]);
});

describe("after a forced move to a", () => {
  cases(
    [
      ["delivered records come in another order", { a: "r1' y4 x2' x3' y5", b: "r1 x2 x3 y4' y5'" }, []],
      ["a delivered record with the broker's timestamp", { a: "r1' ~x2@8' ~x3@8'", b: "r1 x2 x3" }, []],
      [
        "a diverted record",
        { a: "r1' x3'", b: "r1 x2 x3", diverted: "x2'", orders: { diverted: 1 } },
        [],
        { diverted: 1 },
      ],
      ["a discarded one", { a: "r1' x3'", b: "r1 x2 x3", orders: { diverted: 1 } }, [], { dealtWith: 1 }],
      ["one that a person delivered", { a: "r1' x3' x2+", b: "r1 x2 x3 x2'" }, [], { dealtWith: 1 }],
      [
        "the same after a failback",
        { a: "r1 x2 y3' x2+", b: "r1' y3 x2'", starts: [3, 2], orders: { diverted: 1 } },
        [],
        { dealtWith: 1 },
      ],
      ["a stranded record that was never recovered", { a: "r1' x3'", b: "r1 x2 x3" }, ["missing b 1"]],
      [
        "one that is lost beside a diverted one",
        { a: "r1'", b: "r1 x2 x3", diverted: "x2'", orders: { diverted: 1 } },
        ["missing b 2"],
        { diverted: 1 },
      ],
      ["a record that the recovery repeated", { a: "r1' x2' x2' x3'", b: "r1 x2 x3" }, [], { repeated: 1 }],
      ["one that the new flow doubled", { a: "r1' x2' x3' y4", b: "r1 x2 x3 y4' y4'" }, ["doubled b 4"]],
      [
        "retention has taken the newer records first",
        { a: "r1' y4 | x2' x3' y5", b: "r1 x2 x3 y4' y5'" },
        [],
        { expired: 2 },
      ],
      [
        "or the originals of the delivered ones",
        { a: "r1' y4 x2' x3' y5", b: "r1 x2 x3 | y4' y5'" },
        [],
        { expired: 3 },
      ],
      [
        "older records, by the spec",
        { a: "r3'", b: "r1 r2 r3", orders: { leavesOldRecords: true } },
        [],
        { beforeLink: 2 },
      ],
      ["older records that the spec no longer tells of", { a: "r3'", b: "r1 r2 r3" }, ["notCompared? b 0"]],
    ],
    { starts: [1, 3], topic: { hasMoved: true } },
  );
});

describe("compacted topics", () => {
  cases(
    [
      ["each side is cleaned in its own time", { a: "# k=2 j=3 # j=5", b: "k=1' k=2' # j=4' j=5'" }, []],
      ["a tombstone is as good as no record", { a: "k=1 k=@2 j=3", b: "# # j=3'" }, []],
      ["a repair that repeats a value", { a: "k=1 j=2", b: "k=1' j=2' k=1!" }, []],
      ["a repair that undoes a stranded value", { a: "k=1 j=2", b: "k=1' k=7 n=8 j=2' k=1! n=@9!" }, []],
      ["another value", { a: "k=1 k=2 j=3", b: "k=1' j=3'" }, ["keyDiffers a 1"]],
      ["the same records in another order", { a: "k=1 k=2 j=3", b: "k=2' k=1' j=3'" }, ["keyDiffers a 1"]],
      ["a missed deletion", { a: "# # j=3", b: "k=1' j=3'" }, ["keyDiffers b 0"]],
      ["a deletion on the standby alone", { a: "k=1 j=2", b: "k=1' j=2' k=@3" }, ["keyDiffers a 0"]],
      ["a key that has expired on the source", { a: "k=9 | j=2", b: "k=9' j=2'" }, [], { expired: 1 }],
      ["a value that has not been copied yet", { a: "k=1 k=2", b: "k=1'" }, ["notCopiedYet? a 1"]],
      [
        "a key that keeps changing",
        {
          a: "k=1 k=2",
          b: "k=1'",
          meanwhile: ({ a, b }) => void (b.words.push(`${a.words.at(-1)}'`) && a.words.push(`k=${a.words.length + 1}`)),
        },
        [],
      ],
      ["records without a key", { a: "r1 k=2", b: "k=2'" }, [], { keyless: 1 }],
    ],
    { topic: { compacted: true } },
  );
});

describe("positions", () => {
  const moved = {
    a: "r1' y4 x2' y5",
    b: "r1 x2 y4' y5'",
    starts: [1, 2] as [number, number],
    topic: { hasMoved: true },
  };
  cases(
    [
      ["the same record at another offset", { positions: { a: 3, b: 1 } }, []],
      ["both at the end", { positions: { a: 6, b: 3 } }, []],
      ["moved ahead", { positions: { a: 3, b: 2 } }, ["positionAhead b 2"]],
      ["moved past the end", { positions: { a: 6, b: 4 } }, ["positionAhead b 4"]],
      ["moved back", { positions: { a: 3, b: 0 } }, ["positionBehind b 0"]],
      ["none on the standby", { positions: { a: 3 } }, ["positionMissing b"]],
      [
        "one that is synced a little later",
        { positions: { a: 6, b: 0 }, meanwhile: ({ positions }) => void Object.assign(positions, { b: 3 }) },
        [],
      ],
      [
        "a group that moves on meanwhile",
        { positions: { a: 0, b: 0 }, meanwhile: ({ positions }) => void Object.assign(positions, { a: 6, b: 1 }) },
        [],
      ],
      ["the first unread record comes earlier on the standby", { ...moved, positions: { a: 2, b: 1 } }, []],
      [
        "the same next record, but a later one would be skipped",
        { ...moved, positions: { a: 1, b: 2 } },
        ["positionAhead b 2"],
      ],
      [
        "in a compacted topic",
        { a: "k=1 k=2 k=3", b: "k=1' k=2' k=3'", topic: { compacted: true }, positions: { a: 1, b: 2 } },
        ["positionAhead b 2"],
      ],
      ["a group that the login is not shown", { orders: { expectedGroups: ["g"] } }, ["notCompared?"]],
      [
        "groups that cannot be read",
        { reader: { positions: () => Promise.reject(new Error("No.")) } },
        ["notCompared?"],
      ],
    ].map(
      ([title, scene, found]) =>
        [title, { a: "r1 _ _ r2 r3 _", b: "r1' r2' r3'", ...(scene as object) }, found] as Case,
    ),
  );
});

describe("samples and memory", () => {
  test("a sample reads only the newest records, and says what it left out", async () => {
    const scene = { a: words(0, 300), b: words(1, 300, "'"), positions: { a: 5, b: 4 }, orders: { sample: 10 } };
    expect(await verifyScene(scene)).toMatchObject({
      found: [],
      leftOut: { outsideSample: 290, positionsOutsideSample: 1 },
      compared: { records: 23, positions: 0, percent: 100 },
    });
    expect((await verifyScene({ ...scene, b: scene.b.replace("r295' ", "") })).found).toEqual(["missing a 295"]);
  });

  test("a sampled record whose counterpart is older than the sample is found there", async () => {
    const scene = { a: "r1' y5 y6 x2' y7", b: "r1 x2 y5' y6' y7'", starts: [1, 2] as [number, number] };
    expect((await verifyScene({ ...scene, topic: { hasMoved: true }, orders: { sample: 3 } })).found).toEqual([]);
  });

  test("more differences than there is room for are counted in slices, up to a limit that is named", async () => {
    const scene = { a: `${words(0, 200)} z900`, b: "r0' z900'" };
    expect((await verifyScene({ ...scene, room: 40 })).findings).toMatchObject([{ kind: "missing", records: 199 }]);
    expect((await verifyScene({ ...scene, room: 1 })).found).toContain("notCompared?");
  });

  test("any mixing of the two sides' records agrees, and any one record dropped, changed or doubled does not", async () => {
    const mixing = fc.array(fc.boolean(), { minLength: 24, maxLength: 24 });
    const mixed = (choices: boolean[], left: string[], right: string[]): string[] => [
      ...choices.flatMap((it) => (it ? left : right).splice(0, 1)),
      ...left,
      ...right,
    ];
    const times = fc.array(fc.nat(20), { minLength: 12, maxLength: 12 });
    const property = fc.asyncProperty(
      mixing,
      times,
      fc.nat(10),
      fc.nat(2),
      fc.boolean(),
      async (order, at, victim, harm, isTight) => {
        const [stranded, newer] = ["x", "y"].map((side) => at.map((seconds, n) => `${side}${n}@${seconds}`)) as [
          string[],
          string[],
        ];
        const copies = (list: string[]) => list.map((it) => `${it}'`);
        const a = mixed(order, copies(stranded), [...newer]).join(" ");
        const verdictOf = async (onB: string[]) => {
          const scene = { a, b: [...stranded, ...onB].join(" "), starts: [0, 12] as [number, number] };
          return (await verifyScene({ ...scene, topic: { hasMoved: true }, room: isTight ? 16 : undefined }))
            .partitions[0]?.result;
        };
        const copy = `${newer[victim]}'`;
        const harmed = copies(newer).toSpliced(victim, 1, ...([[], [`z${copy}`], [copy, copy]][harm] as string[]));
        expect([await verdictOf(copies(newer)), await verdictOf(harmed)]).toEqual(["same", "different"]);
      },
    );
    await fc.assert(property, { numRuns: 200 });
  });
});

test("copies that were deleted from the standby after a move are missing, from the first on", async () => {
  const scene = { a: "r1 r2 r3 r4 r5", b: "r1' r2' | r3' r4' r5'", starts: [4, 4] as [number, number] };
  const { findings } = await verifyScene({ ...scene, topic: { hasMoved: true } });
  expect(findings).toMatchObject([{ result: "different", kind: "missing", cluster: "a", offset: 0, records: 2 }]);
});
