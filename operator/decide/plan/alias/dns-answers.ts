import { isIP } from "node:net";
import type { Known } from "../../../../common/known.ts";
import { listed, printable } from "../../../../common/text.ts";
import { otherSide, type Side } from "../../model/side.ts";
import { type PlanView, servingSide, standbySide } from "../view.ts";
import { claimedDnsName } from "./dns-claim.ts";
import { publisherName, targetOf } from "./dns-names.ts";

/** The names to look up, in order to tell where the records point. */
export function dnsLookups(view: PlanView): string[] {
  const dnsName = claimedDnsName(view);
  if (!dnsName) return [];
  const hosts = view.pair.flatMap((side) => targetOf(side) ?? []).filter((it) => !isIP(it));
  return [dnsName, publisherName(dnsName), ...hosts];
}

/** What a name resolves to for the operator. Either site's monitor can tell, so a lost site does not hide it. */
export function answersFor(view: PlanView, name: string): Known<string[]> {
  const found = [servingSide(view), standbySide(view)].map(({ site }) => site.value?.lookups?.get(name));
  return found.find((it) => it !== undefined) ?? { unknown: "it is being looked up" };
}

/** What `name` does instead of resolving to this side, as a clause. Undefined if it does resolve to it. */
export function misdirection(view: PlanView, name: string, side: Side): string | undefined {
  const { value: answers, unknown } = answersFor(view, name);
  if (!answers) return unknown;
  const other = otherSide(view.pair, side.name);
  const isNamed = (it: Side): boolean => answers.includes(targetOf(it) ?? "");
  // Some providers store a CNAME as the addresses of its target.
  const hasAddressOf = (it: Side): boolean =>
    answersFor(view, targetOf(it) ?? "").value?.some((answer) => isIP(answer) && answers.includes(answer)) === true;
  const pointsAt = [isNamed, hasAddressOf].map((test) => [side, other].filter(test)).find((it) => it.length > 0);
  if (pointsAt?.length === 1 && pointsAt[0] === side) return undefined;
  if (pointsAt) return `it resolves to ${pointsAt.map((it) => it.name).join(" and ")}`;
  return answers.length > 0 ? `it resolves to ${printable(listed(answers, 2), 200)}` : "it does not exist";
}

/** What a move still waits for if the alias's DNS name does not resolve to the serving side. */
export function awaitedDnsName(view: PlanView): string | undefined {
  const dnsName = claimedDnsName(view);
  const serving = servingSide(view);
  const instead = dnsName && misdirection(view, dnsName, serving);
  return instead && `waiting for ${dnsName} to resolve to ${serving.name} (${instead})`;
}
