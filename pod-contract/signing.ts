import { createPrivateKey, createPublicKey, type KeyObject, sign, verify } from "node:crypto";
import { z } from "zod";
import { type Entries, type Entry, entryValue } from "../brokers/api/journal.ts";
import { memoize, memoizeByText } from "../common/memoize.ts";
import { required } from "../common/required.ts";
import { linkRecordKey, linkRecordSchema } from "./link-record.ts";
import { linkOfProgressKey } from "./progress.ts";

/** What comes before an Ed25519 key's 32 bytes in PKCS #8 (RFC 8410). */
const PKCS8_PREFIX = Buffer.from("302e020100300506032b657004220420", "hex");

const signedSchema = z.object({ signer: z.string(), signature: z.string() });

/**
 * The key with which a link's pods sign their progress entries, since every replicator on a cluster can write to its
 * progress journal. The pods have the private key in their Secret, and the link record lists the public keys.
 */
export class SigningKey {
  readonly signer: string;
  readonly #key: KeyObject;

  /** `secret` is 32 bytes, in base64url. */
  constructor(secret: string) {
    const key = Buffer.concat([PKCS8_PREFIX, Buffer.from(secret, "base64url")]);
    this.#key = createPrivateKey({ key, format: "der", type: "pkcs8" });
    this.signer = required(createPublicKey(this.#key).export({ format: "jwk" }).x, "an Ed25519 public key's value");
  }

  sign(entry: Entry): Entry {
    const value = { ...(entry.value as object), signer: this.signer };
    const signature = sign(null, signedBytes({ ...entry, value }), this.#key).toString("base64url");
    return { ...entry, value: { ...value, signature } };
  }
}

/**
 * What a signature covers. A later format's value is unreadable here, so such an entry signs its format number instead,
 * beside its key and version.
 */
function signedBytes({ key, version, value, newer }: Entry): Buffer {
  return Buffer.from(JSON.stringify([key, version, newer?.format ?? { ...(value as object), signature: undefined }]));
}

const signatureOf = memoize(
  ({ value, newer }: Entry) => signedSchema.safeParse(newer ? JSON.parse(newer.stored) : value).data,
);

const publicKeyOf = memoizeByText((x) => createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x }, format: "jwk" }));

const hasValidSignature = memoize((entry: Entry): boolean => {
  const { signer, signature } = required(signatureOf(entry), "the signature of an entry whose signer is listed");
  return verify(null, signedBytes(entry), publicKeyOf(signer), Buffer.from(signature, "base64url"));
});

export function isSignedBy(signers: readonly string[], entry: Entry): boolean {
  const signer = signatureOf(entry)?.signer;
  return signer !== undefined && signers.includes(signer) && hasValidSignature(entry);
}

/**
 * The progress entries that each link's own pods wrote. Where a forgery hides an entry, the entry from `before` stands.
 * The entries of a link that has no link record are kept unchecked, because they are used only to number that link's
 * first flow past them.
 */
export function genuineProgress(progress: Entries, control: Entries, before?: Entries): Entries {
  const genuine = new Map<string, Entry>();
  for (const [key, latest] of progress) {
    const orders = control.get(linkRecordKey(linkOfProgressKey(key)));
    const signers = entryValue(orders, linkRecordSchema)?.signers ?? [];
    const entry = [latest, before?.get(key)].find((it) => it && (!orders || isSignedBy(signers, it)));
    if (entry) genuine.set(key, entry);
  }
  return genuine;
}
