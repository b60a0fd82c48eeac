import { digest } from "../../../../../common/json.ts";
import { GROUP } from "../../../../../crds/schema/common.ts";
import { keyOf } from "../../../../../kube/paths.ts";
import { secretData } from "../../../../../kube/secrets.ts";
import { ORDERS_FILE, type VerifierOrders } from "../../../../../pod-contract/verification.ts";
import type { Action, Manifest, ObjectRef } from "../../../model/decision.ts";
import type { Side } from "../../../model/side.ts";
import { objectKey, owned, ownerOfObject, type SiteObject } from "../../../model/site-objects.ts";
import { MOUNT_PATH, statefulSet } from "../../copiers/replicator/stateful-set.ts";
import type { PairedLink } from "../../model/input.ts";

const RUN_ANNOTATION = `${GROUP}/verification`;

/** The most that the API server lets a Secret's values hold. */
const MAX_SECRET_BYTES = 1024 * 1024;

export function isOversizedSecret(action: Action): boolean {
  const data = action.do === "apply" && action.manifest.kind === "Secret" ? action.manifest.data : undefined;
  return Buffer.byteLength(data?.[ORDERS_FILE] ?? "", "base64") > MAX_SECRET_BYTES;
}

/** The name of the verifier's StatefulSet and Secret. A StatefulSet needs no right that a site does not grant already. */
export function verifierName({ link }: PairedLink): string {
  const readable = link.metadata.name.replaceAll(".", "-").slice(0, 36).replace(/-+$/, "");
  return `${readable}-verify-${digest(keyOf(link), 6)}`;
}

export function verifierObjects(input: PairedLink): ObjectRef[] {
  return ["StatefulSet", "Secret"].map((kind) => ({ kind, name: verifierName(input) }));
}

/** Two installs may share a site, so the owner names the install too. */
function ownerOf({ link, install }: PairedLink, installId = install.id): string {
  return `ReplicationLink/${keyOf(link)}/${installId}`;
}

/** Null if the object does not exist, and undefined while that is not known. */
function found({ site }: Side, object: ObjectRef): SiteObject | null | undefined {
  return site.value?.objects.get(objectKey(object));
}

/** Starts the pod of a run. Its orders are given once, so that the pod compares what there was when it began. */
export function startVerifier(
  input: PairedLink,
  side: Side,
  run: string,
  orders: () => VerifierOrders | undefined,
): Action[] {
  const lacking = verifierObjects(input).filter((ref) => {
    const object = found(side, ref);
    return object !== undefined && object?.metadata.annotations?.[RUN_ANNOTATION] !== run;
  });
  const given = lacking.length > 0 ? orders() : undefined;
  if (!given) return [];
  const [name, annotations] = [verifierName(input), { [RUN_ANNOTATION]: run }];
  const program = {
    name: "verifier",
    args: ["verifier", `--orders-file=${MOUNT_PATH}/${ORDERS_FILE}`, `--run=${run}`],
  };
  const manifests: Manifest[] = [
    { kind: "Secret", metadata: { name, annotations }, data: secretData(ORDERS_FILE, given) },
    statefulSet(input, name, annotations, { replicas: 1, program }),
  ];
  return manifests
    .filter(({ kind }) => lacking.some((it) => it.kind === kind))
    .map((manifest) => ({ do: "apply", on: side.name, manifest: owned(ownerOf(input), manifest) }));
}

/**
 * Deletes the verifier's objects at both sites. The install in charge also deletes those of another, which may be lost.
 * `isKnown` is false while a site has not been read.
 */
export function stopVerifier(input: PairedLink, isInCharge: boolean): { actions: Action[]; isKnown: boolean } {
  const mayDelete = (owner = ""): boolean =>
    isInCharge ? owner.startsWith(ownerOf(input, "")) : owner === ownerOf(input);
  const all = input.pair.flatMap((side) =>
    verifierObjects(input).map((object) => ({ side, object, it: found(side, object) })),
  );
  return {
    actions: all.flatMap(({ side, object, it }): Action[] =>
      it && mayDelete(ownerOfObject(it)) ? [{ do: "delete", on: side.name, object }] : [],
    ),
    isKnown: all.every(({ it }) => it !== undefined),
  };
}
