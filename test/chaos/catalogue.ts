import type { RegionName } from "../sandbox/region.ts";

interface Traits {
  /** What it strikes. A region, its broker's nodes and a replicator have a side. */
  target: "region" | "nodes" | "replicator" | "operator" | "apiServer" | "remote";
  /** The least and the most time for which it is held. */
  seconds: [number, number];
  /** The process that it may end. */
  ends?: "operator" | "replicator";
  /** The side's broker cannot be used meanwhile. */
  outage?: true;
  /** Set on the faults of Narad's nodes, where a partition has one copy. Narad has none of the others' on nodes. */
  isNarads?: true;
  /** Set on the faults of Pulsar's brokers and bookies. */
  isPulsars?: true;
  /** The move that goes with it, if any does. It is held until a forced move has served. */
  under?: { kind: "planned" | "forced"; strike: "before" | "Drain" };
}

const CATALOGUE = {
  "kill operator": { target: "operator", seconds: [0, 0], ends: "operator" },
  // A leader gives up 10 s after its last renewal, so it outlives the first of these and not the second.
  "freeze operator": { target: "operator", seconds: [2, 4] },
  "freeze operator past its lease": { target: "operator", seconds: [11, 16], ends: "operator" },
  "kill API server": { target: "apiServer", seconds: [1, 4], ends: "operator" },
  "freeze API server": { target: "apiServer", seconds: [2, 4] },
  "kill replicator": { target: "replicator", seconds: [0, 0], ends: "replicator" },
  "freeze replicator": { target: "replicator", seconds: [4, 12] },
  "kill broker": { target: "region", seconds: [1, 4], outage: true },
  "freeze broker": { target: "region", seconds: [3, 12], outage: true },
  "cut paths": { target: "region", seconds: [3, 8], outage: true },
  "black-hole paths": { target: "region", seconds: [3, 12], outage: true },
  "slow paths": { target: "region", seconds: [5, 10] },
  "lose region": { target: "region", seconds: [3, 12], outage: true },
  "rotate credentials": { target: "remote", seconds: [0, 0] },
  // It goes on past this time, until each node has been restarted.
  "rolling restart": { target: "nodes", seconds: [2, 2] },
  "leader changes": { target: "nodes", seconds: [4, 10] },
  // The sandbox's Kafka gives a silent node up after 6 s, so some stalls end before that and some after.
  "stalled follower": { target: "nodes", seconds: [4, 12] },
  "unclean election": { target: "nodes", seconds: [2, 4], outage: true },
  // However soon a node is back, the others take 30 s to reach it again.
  "kill node": { target: "nodes", seconds: [1, 4], isNarads: true },
  "move partitions": { target: "nodes", seconds: [2, 4], isNarads: true },
  "node down through a drain": {
    target: "nodes",
    seconds: [10, 20],
    isNarads: true,
    under: { kind: "planned", strike: "Drain" },
  },
  "node down until served": {
    target: "nodes",
    seconds: [2, 4],
    isNarads: true,
    under: { kind: "forced", strike: "before" },
  },
  "kill one broker": { target: "nodes", seconds: [1, 4], isPulsars: true },
  "kill bookie": { target: "nodes", seconds: [1, 4], isPulsars: true },
  "owner changes": { target: "nodes", seconds: [4, 10], isPulsars: true, under: { kind: "planned", strike: "Fence" } },
} satisfies Record<string, Traits>;

export type FaultName = keyof typeof CATALOGUE;

export interface Fault {
  name: FaultName;
  side?: RegionName;
}

export const traitsOf = ({ name }: Fault): Traits => CATALOGUE[name];

export const describeFault = ({ name, side }: Fault) => (side ? `${name} at ${side}` : name);

const ON_BOTH_SIDES = (Object.keys(CATALOGUE) as FaultName[]).flatMap((name): Fault[] =>
  ["region", "nodes", "replicator"].includes(CATALOGUE[name].target)
    ? [
        { name, side: "a" },
        { name, side: "b" },
      ]
    : [{ name }],
);

const ON_NODES = ON_BOTH_SIDES.filter((fault) => traitsOf(fault).target === "nodes");
/** The faults that take a broker of several nodes, which keeps replicas. */
export const NODE_FAULTS = ON_NODES.filter((fault) => !traitsOf(fault).isNarads && !traitsOf(fault).isPulsars);
export const PULSAR_NODE_FAULTS = ON_NODES.filter((fault) => traitsOf(fault).isPulsars);
export const NARAD_NODE_FAULTS = ON_NODES.filter((fault) => traitsOf(fault).isNarads);
/** The faults that any broker can meet. */
export const EVERY_FAULT = ON_BOTH_SIDES.filter((fault) => !ON_NODES.includes(fault));

/** The value of `--faults`: names with commas between them, each alone or with a side, as in "kill broker at a". */
export function parseFaults(given: string, nodes: number): Fault[] {
  return given.split(",").flatMap((written) => {
    const name = written.trim();
    const named = ON_BOTH_SIDES.filter((it) =>
      [it.name, describeFault(it)].some((as) => as.toLowerCase() === name.toLowerCase()),
    );
    if (named.length === 0)
      throw new Error(`Unknown fault "${name}". There are: ${Object.keys(CATALOGUE).join(", ")}.`);
    if (nodes === 1 && named.some((it) => ON_NODES.includes(it))) throw new Error(`"${name}" needs --nodes 3.`);
    return named;
  });
}
