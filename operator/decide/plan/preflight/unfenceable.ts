import { unique } from "../../../../common/collections.ts";
import { listed } from "../../../../common/text.ts";
import { managesRights, writes } from "../../model/grants.ts";
import type { Side } from "../../model/side.ts";
import { type PlanView, rightsOn } from "../view.ts";

function fencesByRights({ plan }: PlanView): boolean {
  return plan.spec.fence === "rights";
}

function hidesSuperusers({ facts }: Side): boolean {
  return facts !== undefined && managesRights(facts) && facts.rights.unlistedUsers === true;
}

/** The ordinary users who could go on writing to a fenced side. */
export function unfenceableApplications(view: PlanView): string[] {
  if (!fencesByRights(view)) return ["any writer that is not in spec.producers"];
  return view.pair.flatMap((side) => {
    const { name, facts } = side;
    if (facts && !managesRights(facts)) return [`any writer on ${name} (its rights cannot be managed)`];
    const grants = rightsOn(view, side)?.tooWide.filter(writes) ?? [];
    return grants.map(({ user, resource }) => `${user} on ${name} (may write ${resource})`).sort();
  });
}

/** Everyone who could go on writing to a fenced side, superusers included. */
export function unfenceableWriters(view: PlanView): string[] {
  const sides = fencesByRights(view) ? view.pair : [];
  return [
    ...sides.filter(hidesSuperusers).map(({ name }) => `the superusers configured on ${name} (not revealed)`),
    ...unfenceableApplications(view),
    ...sides.flatMap(
      (side) => rightsOn(view, side)?.superusers.map((user) => `${user} on ${side.name} (superuser)`) ?? [],
    ),
  ];
}

/** Nearly every cluster has a superuser, so the fence's check says this once and no condition repeats it. */
export function superuserNote(view: PlanView): string | undefined {
  const sides = fencesByRights(view) ? view.pair : [];
  const names = unique(sides.flatMap((side) => rightsOn(view, side)?.superusers ?? []));
  const known = names.length > 0 ? [listed(names)] : [];
  const hidden = sides.some(hidesSuperusers) ? ["any that the brokers do not reveal"] : [];
  const all = [...known, ...hidden];
  return all.length > 0 ? `No fence stops a superuser: ${all.join(", and ")}.` : undefined;
}
