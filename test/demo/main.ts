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
  async play(sandbox, narrate) {
    if (!throughBucket) return runDemo(sandbox, { narrate });
    const report = await runBucketDemo(sandbox, narrate);
    return { ...report, failures: losses(report) };
  },
  format: formatReport,
});
