/** `quick` starts no server, `main` is the modelled moves and each main path on real components, and `full` is the rest. */
export type Tier = "quick" | "main" | "full";

/** Folders whose tests start a server or take long, unless a file's suffix says otherwise. */
const FULL_FOLDERS = [
  "contract",
  "e2e",
  "install",
  "kafka",
  "monitoring",
  "narad",
  "pulsar",
  "replicator",
  "s3",
  "security",
  "simulation",
];

/** Files that have no suffix, and differ from their folder. */
const BY_NAME: Record<Tier, string[]> = {
  quick: [
    "failover/first-apply",
    "failover/transcripts",
    "install/dependencies",
    "kafka/zone-rules",
    "pulsar/access",
    "pulsar/connecting",
    "pulsar/journal",
    "pulsar/peers",
    "pulsar/readings",
    "pulsar/zone-rules",
    "replicator/budget",
    "replicator/capacity",
    "replicator/gathering",
    "replicator/source-faults",
    "s3/location",
    "s3/manifest",
    "security/given-login",
    "security/link-local",
    "security/signing",
  ],
  main: [
    "contract/contract",
    "formats/newer-progress",
    "install/chart",
    "kafka/copying",
    "kafka/positions",
    "operator/hazards",
    "plugin/connecting",
    "replicator/copying",
    "s3/round-trips",
  ],
  full: ["operator/isolation", "sandbox/kafka/client"],
};

/** `file` is a test file's path below test/. A suffix, as in `purges.main.test.ts`, outranks the folder. */
export function tierOf(file: string): Tier {
  const name = file.replace(/\.test\.ts$/, "");
  const tiers = Object.keys(BY_NAME) as Tier[];
  const chosen = tiers.find((tier) => name.endsWith(`.${tier}`) || BY_NAME[tier].includes(name));
  if (chosen) return chosen;
  // The modelled moves start no server, but together they take minutes of processor time.
  if (file.startsWith("failover/")) return "main";
  return FULL_FOLDERS.some((folder) => file.startsWith(`${folder}/`)) ? "full" : "quick";
}
