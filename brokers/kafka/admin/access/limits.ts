import { ConfigResourceTypes } from "@platformatic/kafka";
import type { ClusterInfo } from "../../../api/model/cluster-info.ts";
import type { KafkaClient } from "../../client/client.ts";
import type { Session } from "../../connection/session.ts";
import { ALTER_USERS, DESCRIBE_ACLS, DESCRIBE_CONFIGS, DESCRIBE_USERS } from "../../protocol/apis.ts";
import { check, errorId } from "../../protocol/errors.ts";
import { askEveryBroker } from "../every-broker.ts";
import { EVERY_ACL } from "./acls.ts";
import { isOpenWithoutAcls } from "./open-cluster-probe.ts";

/** For users and for rights, why Understudy cannot manage them on a cluster. Undefined where it can. */
export type ManagementLimits = NonNullable<ClusterInfo["cannotManage"]>;

const OPEN_SETTING = "allow.everyone.if.no.acl.found";
const OPEN = `It has ${OPEN_SETTING} on, so a topic's first ACL would lock everyone else out.`;
const MAYBE_OPEN = `It sets ${OPEN_SETTING} and hides the value. If that is false, set spec.kafka.deniesByDefault.`;

/** What Understudy cannot do to this cluster's users and ACLs, and why. */
export async function findLimits(client: KafkaClient, deniesByDefault: boolean | undefined): Promise<ManagementLimits> {
  const [users, rights] = await client.anyBroker((session) => Promise.all([userLimit(session), aclLimit(session)]));
  if (rights || deniesByDefault) return { users, rights };
  if (deniesByDefault === false) return { users, rights: OPEN };
  const setting = await openSetting(client);
  if (setting !== null) return { users, rights: setting?.toLowerCase() === "true" ? OPEN : undefined };
  if (users) return { users, rights: MAYBE_OPEN };
  return { rights: (await isOpenWithoutAcls(client)) ? OPEN : undefined };
}

async function userLimit(session: Session): Promise<string | undefined> {
  if (!(await session.pick(ALTER_USERS))) return "It has no calls for SCRAM users.";
  if (!session.offered.some((name) => name.startsWith("SCRAM"))) return "Its listener does not offer SCRAM.";
  const { errorCode } = await session.call(DESCRIBE_USERS, [{ name: "nobody" }]);
  return errorCode === 0 ? undefined : `It answers ${errorId(errorCode)} when asked for its SCRAM users.`;
}

/** Throws if the administrator may not read ACLs, which is a mistake to correct and not a limit of the cluster. */
async function aclLimit(session: Session): Promise<string | undefined> {
  if (!(await session.pick(DESCRIBE_ACLS))) return "It has no calls for ACLs.";
  const reply = await session.call(DESCRIBE_ACLS, { ...EVERY_ACL, principal: "User:nobody" });
  check([reply], "list the ACLs", "SECURITY_DISABLED");
  return reply.errorCode === 0 ? undefined : "It has no authorizer.";
}

/**
 * The value of `OPEN_SETTING`. Undefined if it is not set, and null if it is hidden, as Kafka hides an authorizer's
 * settings.
 */
async function openSetting(client: KafkaClient): Promise<string | null | undefined> {
  const settings = await askEveryBroker(client, async (broker) => {
    const session = client.session(broker);
    if (!(await session.pick(DESCRIBE_CONFIGS))) return null;
    const resource = { resourceType: ConfigResourceTypes.BROKER, resourceName: String(broker.nodeId) };
    const [result] = (await session.call(DESCRIBE_CONFIGS, [resource], false, false)).results;
    return result?.errorCode === 0 ? result.configs.find(({ name }) => name === OPEN_SETTING)?.value : null;
  });
  return settings.find((value) => value !== undefined);
}
