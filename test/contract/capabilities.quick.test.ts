import { expect, test } from "vitest";
import { ENDPOINT_FORMS } from "../../brokers/api/endpoint-forms.ts";
import { isLive } from "../../brokers/api/pipe/source.ts";
import { connect, driverNamed } from "../../brokers/drivers.ts";
import { sinkOptions } from "../support/copying.ts";

// Decisions go by a driver's traits, and actions by its capabilities. Connecting dials nothing, so no broker is needed.
test.each([
  ["kafka", "127.0.0.1:1", undefined],
  ["narad", "http://127.0.0.1:1", undefined],
  ["pulsar", "http://127.0.0.1:1", undefined],
  ["s3", "http://127.0.0.1:1", { bucket: "archive" }],
  ["azure", "http://127.0.0.1:1", { account: "acme", container: "archive" }],
  ["gcs", "http://127.0.0.1:1", { bucket: "archive" }],
])("the %s driver has exactly the capabilities that its traits promise", async (driver, endpoint, settings) => {
  const { traits } = driverNamed(driver);
  const login = { username: "user", password: "password" };
  const broker = connect({ driver, endpoints: [endpoint], tls: { disabled: true }, settings, login });
  const source = broker.source?.([]);
  const sink = broker.sink?.([], sinkOptions());
  const canBeStandby = traits.usesReplicatorPods && traits.servesApplications;
  try {
    expect({
      access: broker.access !== undefined,
      native: broker.native !== undefined,
      pipe: source !== undefined && sink !== undefined,
      liveSource: source !== undefined && isLive(source),
      takesPositions: sink?.positionSyncer !== undefined,
      queueSource: source?.backlog !== undefined,
      archiveSource: source?.offsetAfter !== undefined,
      endpointForm: ENDPOINT_FORMS.has(driver),
    }).toEqual({
      access: traits.hasAccessControl,
      native: traits.hasNativeReplication,
      pipe: traits.usesReplicatorPods,
      liveSource: canBeStandby,
      takesPositions: canBeStandby || traits.isRestorable,
      queueSource: traits.hasDispatchBacklog,
      archiveSource: traits.isRestorable,
      endpointForm: traits.servesApplications,
    });
  } finally {
    sink?.close();
    await broker.close();
  }
});
