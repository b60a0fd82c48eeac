import type { Connection } from "../../../../../brokers/api/model/connection.ts";
import { digest } from "../../../../../common/json.ts";
import { memoizeByText } from "../../../../../common/memoize.ts";
import { GROUP } from "../../../../../crds/schema/common.ts";
import { keyOf } from "../../../../../kube/paths.ts";
import { secretData } from "../../../../../kube/secrets.ts";
import type { AccessFile } from "../../../../../pod-contract/access-file.ts";
import type { LinkRecord } from "../../../../../pod-contract/link-record.ts";
import { directionLogin, signingKeyOf } from "../../../credentials/logins.ts";
import type { Action, Manifest, ObjectRef } from "../../../model/decision.ts";
import { type Side, sideNamed } from "../../../model/side.ts";
import { isOwnedBy, isUpToDate, objectKey, owned, refOf, type SiteObject } from "../../../model/site-objects.ts";
import type { PairedLink } from "../../model/input.ts";
import { recoveryLoginOf } from "../../rights/replicator.ts";
import { ACCESS_FILE, statefulSet } from "./stateful-set.ts";

const INSTALL_ANNOTATION = `${GROUP}/install`;

/**
 * The name of the StatefulSet and its Secret. Each direction has its own, so a reversal starts new pods with a new
 * Secret and need not wait for a kubelet to refresh one.
 */
export function podsName({ link }: PairedLink, from: string): string {
  return podsNamesOf(keyOf(link))(from);
}

const podsNamesOf = memoizeByText((link) =>
  memoizeByText((from) => {
    const readable = `${link.split("/")[1]}-from-${from}`.replace(/[.:]/g, "-").slice(0, 44).replace(/-+$/, "");
    return `${readable}-${digest([link, from], 6)}`;
  }),
);

export function podObjects(input: PairedLink): ObjectRef[] {
  return input.pair.flatMap(({ name }) =>
    (["StatefulSet", "Secret"] as const).map((kind) => ({ kind, name: podsName(input, name) })),
  );
}

export function podsSide({ link, pair }: PairedLink, { flow }: LinkRecord): Side {
  return sideNamed(pair, link.spec.runAt === "source" ? flow.from : flow.to);
}

/** Where a person should look when the pods do not report. */
export function describePods(input: PairedLink, record: LinkRecord): string {
  const { name, site } = podsSide(input, record);
  const namespace = site.value ? ` in namespace ${site.value.namespace}` : "";
  return `StatefulSet ${podsName(input, record.flow.from)}${namespace} at the site of ${name}`;
}

/** Applies the Secret and the StatefulSet of the flow's pods, where the site has been read and they differ. */
export function startPods(input: PairedLink, record: LinkRecord): Action[] {
  const { name: on, site } = podsSide(input, record);
  const access = accessFile(input, record);
  if (!access) return [];
  const name = podsName(input, record.flow.from);
  const annotations = { [INSTALL_ANNOTATION]: input.install.id };
  const manifests: Manifest[] = [
    { kind: "Secret", metadata: { name, annotations }, data: secretData(ACCESS_FILE, access) },
    statefulSet(input, name, annotations),
  ];
  return manifests
    .map((manifest) => owned(ownerOf(input), manifest))
    .filter((manifest) => {
      const object = site.value?.objects.get(objectKey(refOf(manifest)));
      return object !== undefined && !isUpToDate(object, manifest);
    })
    .map((manifest) => ({ do: "apply", on, manifest }));
}

/**
 * Deletes the link's pods at both sites, except those that the flow of `record` uses. With no record, it deletes all.
 */
export function stopPods(
  input: PairedLink,
  record: LinkRecord | undefined,
  only: (found: SiteObject) => boolean = () => true,
): Action[] {
  const home = record && podsSide(input, record);
  return input.pair.flatMap((side) =>
    podObjects(input).flatMap((object): Action[] => {
      const found = side.site.value?.objects.get(objectKey(object));
      if (!found || !isOwnedBy(ownerOf(input), found) || !only(found)) return [];
      if (home && object.name === podsName(input, record.flow.from)) {
        // Both clusters may share one site, and then show the same object. Only another object than the one in use is
        // deleted.
        const inUse = home.site.value?.objects.get(objectKey(object));
        if (!inUse || inUse.metadata.uid === found.metadata.uid) return [];
      }
      return [{ do: "delete", on: side.name, object }];
    }),
  );
}

/** Deletes the pods that this install started. Two installs may share a site, and the other's must stay. */
export function stopOwnPods(input: PairedLink): Action[] {
  return stopPods(input, undefined, ({ metadata }) => metadata.annotations?.[INSTALL_ANNOTATION] === input.install.id);
}

function ownerOf({ link }: PairedLink): string {
  return `ReplicationLink/${keyOf(link)}`;
}

function accessFile(input: PairedLink, record: LinkRecord): AccessFile | undefined {
  const { from, to } = record.flow;
  const connection = (on: string): Connection | undefined => {
    const { broker } = sideNamed(input.pair, on);
    const login = directionLogin(input.credentials, from, on);
    return broker && login && { ...broker.connection, login };
  };
  const [source, target] = [connection(from), connection(to)];
  const link = keyOf(input.link);
  const key = signingKeyOf(input.credentials, link);
  if (!source || !target || !key) return undefined;
  return { format: 1, link, from, source, target, signingKey: key.secret, recovery: recoveryLoginOf(input, record) };
}
