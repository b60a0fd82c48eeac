// A history in words.
import type { Resource } from "../../crds/schema/common.ts";
import type { LinkStatus } from "../../crds/schema/link-status.ts";
import type { Event } from "./events.ts";
import { appOf, DIVERTED_PREFIX, RIVAL } from "./world/apps.ts";
import { conditionOf } from "./world/install.ts";
import type { World } from "./world/world.ts";

/** Returns the transcript's lines, which gain one for each event that is news. */
export function narrate(world: World): string[] {
  const said = new Map<string, string>();
  const ifNew = (subject: string, text: string): string | undefined =>
    said.get(subject) === text ? undefined : said.set(subject, text) && `${subject}: ${text}`;

  function describe(event: Event): string | undefined {
    switch (event.is) {
      case "fault":
        return `# ${event.name}${event.detail ? `: ${event.detail}` : ""}`;
      case "mishap":
        return `(${event.at.name}'s ${event.detail})`;
      case "asked":
        return `# ${event.install.name} is asked for ${event.app.name} on ${event.spec.active}, epoch ${event.spec.epoch}, lost ${event.spec.presumeLost}`;
      case "journalled": {
        const { epoch, serving, move } = event.record;
        const moving = move ? `, ${move.kind} move to ${move.to} in ${move.steps.at(-1)?.name}` : "";
        return ifNew(`${event.on.name}'s journal, ${event.app.name}`, `epoch ${epoch}, ${serving} serves${moving}`);
      }
      case "aclsChanged": {
        const open = world.apps.filter((app) => event.on.isOpenTo(app)).map(({ name }) => name);
        return ifNew(
          `${event.on.name} is open to`,
          `${open.join(" and ") || "nobody"}${event.user === RIVAL ? ", by a rival" : ""}`,
        );
      }
      case "appended": {
        const { on, user, topic, index, batch } = event;
        if (!appOf(world.apps, topic.replace(DIVERTED_PREFIX, ""))) return undefined;
        const records = batch.records.map((it) => `${world.ledger.of(it)?.id ?? "null"}=${it.key ?? ""}`);
        return `  ${user} writes ${on.name} ${topic}/${index}@${batch.offset}${batch.isTransactional ? " in a transaction" : ""}: ${records.join(" ")}`;
      }
      case "committed": {
        const { topic, index, offset } = event.position;
        return ifNew(`  ${event.user} puts ${event.group} on ${event.on.name} ${topic}/${index}`, String(offset));
      }
      case "acked": {
        const { on, user, topic, index, record } = event;
        if (appOf(world.apps, user)) return undefined;
        return `  ${user} acks ${on.name} ${topic}/${index}@${record.offset}: ${world.ledger.of(record)?.id}`;
      }
      case "delivered":
        return `  ${event.group} reads ${event.on.name} ${event.record.topic}/${event.record.index}@${event.offset}: ${event.record.id}`;
      case "removed":
        return event.records.length > 0
          ? `${event.by} on ${event.from.name}: ${event.records.map(({ id }) => id).join(" ")}`
          : undefined;
      case "purged":
      case "topicDeleted":
        return `${event.is} by ${event.user} on ${event.on.name}: ${event.topic}`;
      case "siteChanged": {
        const { plural, type, object } = event.change;
        const { replicas } = (object.spec ?? {}) as { replicas?: number };
        return ifNew(
          `site ${event.on.name}, ${plural}/${object.metadata.name}`,
          type === "DELETED" ? "gone" : String(replicas ?? object.data?.cluster ?? "there"),
        );
      }
      case "resourceChanged": {
        const resource = event.change.object as Resource<unknown, LinkStatus>;
        const shown = ["Ready", "FailoverReady", "NothingLost", "FollowingAcks"].flatMap(
          (type) => conditionOf(resource, type) ?? [],
        );
        const { lagRecords } = resource.status ?? {};
        const text = [
          ...shown.map(({ reason }) => reason),
          ...(lagRecords === undefined ? [] : [`lag ${lagRecords}`]),
        ].join(", ");
        return shown.length > 0
          ? ifNew(`${event.install.name} says of ${event.change.plural}/${resource.metadata.name}`, text)
          : undefined;
      }
      case "logged":
        return `${event.process.name} logs: ${event.line.msg}`;
      case "settled":
        return "settled";
      case "accepted":
      case "hindered":
      case "tick":
        return undefined;
    }
  }

  const lines = world.apps.map(({ password: _, ...app }) => JSON.stringify(app));
  world.listeners.add((event) => {
    const text = describe(event);
    if (text) lines.push(`${(world.nowMs / 1000).toFixed(3).padStart(9)} ${text}`);
  });
  return lines;
}
