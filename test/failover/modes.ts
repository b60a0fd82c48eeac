import type { Topic } from "../../brokers/api/model/topics.ts";
import { driverNamed } from "../../brokers/drivers.ts";
import type { LinkSpec } from "../../crds/schema/link.ts";
import { Model } from "./model.ts";
import type { Region } from "./region.ts";

export const MOVE = { active: "b", epoch: 2 };

export function planless(spec: Partial<LinkSpec>, prepare?: (model: Model) => void): Model {
  const model = new Model();
  model.playLog();
  model.plan.spec.links = [];
  model.editLink(spec);
  prepare?.(model);
  model.run();
  return model;
}

export const outcome = (model: Model) => model.decisions.link?.outcome;
export const finding = (model: Model, type: string) => model.decisions.link?.conditions?.find((it) => it.type === type);
export const pods = (region: Region) => [...region.objects.keys()].filter((key) => key.startsWith("StatefulSet"));
export const orders = (region: Region) => region.topics.get("orders") as Topic;
export const allow = (region: Region, user: string, resource: string) =>
  region.grants.push(...(["read", "write"] as const).map((right) => ({ user, right, resource })));

export function playBucket(model: Model, region: Region): void {
  const address = region.address();
  region.address = () => address && { ...address, traits: driverNamed("s3").traits };
  region.cannotManage = { users: "None.", rights: "None." };
  model.give(region, "key");
}
