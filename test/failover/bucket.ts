import { driverNamed } from "../../brokers/drivers.ts";
import type { LinkSpec } from "../../crds/schema/link.ts";
import { Model } from "./model.ts";

/** A link from a to b, one of which is a bucket. It has not run yet. */
export function bucketModel(on: "a" | "b", spec: Partial<LinkSpec>): Model {
  const model = new Model();
  const bucket = model[on];
  model.playLog();
  const address = bucket.address();
  bucket.address = () => address && { ...address, traits: driverNamed("s3").traits };
  bucket.cannotManage = { users: "None.", rights: "None." };
  model.give(bucket, "key");
  model.plan.spec.links = [];
  model.editLink({ mode: "readReplica", ...spec });
  return model;
}
