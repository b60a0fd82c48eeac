import { withoutBrackets } from "../../../../brokers/net/allowlist.ts";
import { HOUR_MS } from "../../../../common/duration.ts";
import type { Side } from "../../model/side.ts";
import type { PlanView } from "../view.ts";
import { hostOf } from "./reach.ts";

/** The record that only the standby's site writes. It proves that this site can still change the records. */
export function publisherName(dnsName: string): string {
  return `publisher.${dnsName}`;
}

/**
 * What the publisher record says: the hour and the side. It is a CNAME's target, because ExternalDNS manages no TXT
 * records by default. Nobody can register a name under `.invalid`.
 */
export function proofOf(side: Side, hour: number): string {
  return `hour-${hour}.${side.name}.invalid`;
}

export function hourOf({ now }: PlanView): number {
  return Math.floor(now.ms / HOUR_MS);
}

/** The last hour's proof stands while this hour's spreads. The next hour's may be from a leader with a faster clock. */
export function freshHours(view: PlanView): number[] {
  return [0, -1, 1].map((offset) => hourOf(view) + offset);
}

/** The name that always stands for one cluster: `kafka-a.example.com` beside `kafka.example.com`. */
export function alternateName(dnsName: string, cluster: string): string {
  return dnsName.replace(".", `-${cluster}.`);
}

export function targetOf(side: Side): string | undefined {
  const host = hostOf(side);
  // ExternalDNS skips an address record whose target ends in a dot.
  return host && withoutBrackets(host).replace(/\.$/, "");
}
