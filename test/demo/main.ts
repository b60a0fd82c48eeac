import { DEFAULT_DRIVER, DRIVER_NAMES } from "../sandbox/drivers.ts";
import { readArguments } from "./arguments.ts";
import { runBucketDemo } from "./bucket.ts";
import { formatReport, losses } from "./report.ts";
import { runDemo } from "./run.ts";
import { runScript } from "./script.ts";

const given = readArguments("demo", {}, [...DRIVER_NAMES, "s3"]);
// No application runs on a bucket, so its demo has the default brokers on either side.
const throughBucket = given.driver === "s3";

await runScript(throughBucket ? { ...given, driver: DEFAULT_DRIVER } : given, {
  name: "demo",
  play: (sandbox, narrate) => (throughBucket ? runBucketDemo(sandbox, narrate) : runDemo(sandbox, { narrate })),
  format: formatReport,
  failures: losses,
});
