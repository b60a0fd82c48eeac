import { counted } from "../../common/text.ts";
import type { Finding, LeftOut } from "../../crds/schema/verification.ts";
import type { Seen } from "../logs/seen.ts";
import { both, other } from "../logs/sides.ts";
import type { Subject } from "../logs/subject.ts";

const SUM_MODULUS = 2 ** 48;

/** What can be wrong with a record or a key. The last two are judged once all of the link's are counted. */
const FAULTS = {
  missing: { result: "different", kind: "missing" },
  changed: { result: "different", kind: "changed" },
  doubled: { result: "different", kind: "doubled" },
  extra: { result: "different", kind: "extra" },
  keyDiffers: { result: "different", kind: "keyDiffers" },
  notCopiedYet: { result: "unknown", kind: "notCopiedYet" },
  wasCompacted: { result: "unknown", kind: "notCompared" },
  stranded: { result: "different", kind: "missing" },
  maybeBeforeLink: { result: "unknown", kind: "notCompared" },
} as const satisfies Record<string, Pick<Finding, "result" | "kind">>;
export type Fault = keyof typeof FAULTS;

/** The count and the hash of one side's records. The hash is a sum, so it does not depend on their order. */
export class Contents {
  records = 0;
  sum = 0;

  add(hash: string): void {
    this.records++;
    this.sum = (this.sum + Number.parseInt(hash.slice(-12), 16)) % SUM_MODULUS;
  }

  merge({ records, sum }: Contents): void {
    this.records += records;
    this.sum = (this.sum + sum) % SUM_MODULUS;
  }
}

/** What the comparison of one partition has found so far, in fixed memory. */
export class Tally {
  readonly contents = both(() => new Contents());
  readonly leftOut: LeftOut;
  readonly #faults = new Map<Fault, { first: Seen; records: number }>();

  constructor(leftOut: LeftOut) {
    this.leftOut = { ...leftOut };
  }

  leaveOut(why: keyof LeftOut, records = 1): void {
    this.leftOut[why] = (this.leftOut[why] ?? 0) + records;
  }

  note(fault: Fault, record: Seen): void {
    const { first = record, records = 0 } = this.#faults.get(fault) ?? {};
    const isEarlier = record.role === first.role ? record.offset < first.offset : record.role === "source";
    this.#faults.set(fault, { first: isEarlier ? record : first, records: records + 1 });
  }

  /** In the order of their first records. */
  findings(subject: Subject): Map<Fault, Finding> {
    const { topic, index, logs } = subject;
    const sorted = [...this.#faults].sort(([, left], [, right]) => left.first.offset - right.first.offset);
    return new Map(
      sorted.map(([fault, { first, records }]) => {
        const [here, there] = [logs[first.role].cluster.name, logs[other(first.role)].cluster.name];
        const noun = topic.compacted ? "key" : "record";
        const what = `${topic.compacted ? "The key of the" : "The"} record at offset ${first.offset} of ${topic.name}/${index} on ${here}`;
        const more = records > 1 ? ` The same goes for ${counted(records - 1, `more ${noun}`)}.` : "";
        const message = `${what} ${wording(fault, there)}.${more}`;
        const place = { topic: topic.name, partition: index, cluster: here, offset: first.offset };
        return [fault, { ...FAULTS[fault], ...place, records, message }];
      }),
    );
  }
}

function wording(fault: Fault, there: string): string {
  switch (fault) {
    case "missing":
      return `is missing on ${there}`;
    case "changed":
      return `has other content or another timestamp on ${there}`;
    case "doubled":
      return `is one copy more than ${there} has`;
    case "extra":
      return `is not on ${there}`;
    case "keyDiffers":
      return `has another value, or none, on ${there}`;
    case "notCopiedYet":
      return `has not reached ${there} yet, and nor has anything after it. Let the link catch up, or raise --max-lag`;
    case "wasCompacted":
      return `is not on ${there}, but the topic has been compacted in the past`;
    case "stranded":
      return `is missing on ${there}, unless it is among the fewer records that were diverted and then dealt with`;
    case "maybeBeforeLink":
      return `is not on ${there}, and may be older than the link. If it is, put from: attach or adopt back in the spec`;
  }
}
