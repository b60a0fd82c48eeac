import { createPrivateKey, X509Certificate } from "node:crypto";
import type { Secret } from "../../../kube/secrets.ts";
import { PEM_CURE, parseCertificate } from "./certificate.ts";

/** A container of certificates that Node cannot open, with the commands that get PEM out of a file of that form. */
interface StoreForm {
  name: string;
  isOf(bytes: Buffer): boolean;
  certificates: string;
  /** The command that extracts a client certificate and its key. Absent if this form cannot contain a key. */
  login?: string;
}

/** The first bytes inside a DER file's outer sequence, in hex, which tell its form. Empty if the bytes are not DER. */
function derContent(bytes: Buffer): string {
  const [tag, length] = bytes;
  if (tag !== 0x30 || length === undefined) return "";
  // A length above 0x80 gives the number of further bytes that make up the length.
  const lengthBytes = Math.max(0, length - 0x80);
  return bytes.toString("hex", 2 + lengthBytes, 13 + lengthBytes);
}

const pkcs12Login = (file: string): string =>
  `openssl pkcs12 -in ${file} -clcerts -nokeys -out tls.crt && openssl pkcs12 -in ${file} -nocerts -nodes -out tls.key`;

const FORMS: StoreForm[] = [
  {
    name: "a Java key store (JKS)",
    isOf: (bytes) => ["feedfeed", "cececece"].includes(bytes.toString("hex", 0, 4)),
    certificates: "keytool -list -rfc -keystore FILE > ca.crt",
    login: `keytool -importkeystore -srckeystore FILE -destkeystore login.p12 -deststoretype PKCS12 && ${pkcs12Login("login.p12")}`,
  },
  {
    name: "a PKCS#12 store",
    // A PKCS#12 store begins with its version, the integer 3.
    isOf: (bytes) => derContent(bytes).startsWith("020103"),
    certificates: "openssl pkcs12 -in FILE -nokeys -out ca.crt",
    login: pkcs12Login("FILE"),
  },
  {
    name: "a PKCS#7 bundle",
    // A PKCS#7 bundle begins with the object identifier of signed data.
    isOf: (bytes) => derContent(bytes) === "06092a864886f70d010702",
    certificates: "openssl pkcs7 -inform DER -in FILE -print_certs -out ca.crt",
  },
  {
    name: "a PKCS#7 bundle",
    isOf: (bytes) => bytes.includes("-----BEGIN PKCS7-----"),
    certificates: "openssl pkcs7 -in FILE -print_certs -out ca.crt",
  },
];

function bytesOf(secret: Secret | undefined, key: string): Buffer {
  return Buffer.from(new Map(Object.entries(secret?.data ?? {})).get(key) ?? "", "base64");
}

/** The first of these keys of the Secret that contains a store. */
function storeAmong(secret: Secret | undefined, keys: string[]): { key: string; form: StoreForm } | undefined {
  return keys.flatMap((key) => {
    const form = FORMS.find(({ isOf }) => isOf(bytesOf(secret, key)));
    return form ? [{ key, form }] : [];
  })[0];
}

/**
 * The certificates under a Secret's key, as PEM: `text` if that is PEM, or else the key's bytes read as one DER
 * certificate. Undefined if they are neither.
 */
export function certificatesIn(secret: Secret | undefined, key: string, text: string): string | undefined {
  return parseCertificate(text) ? text : derCertificate(bytesOf(secret, key));
}

function derCertificate(bytes: Buffer): string | undefined {
  try {
    return new X509Certificate(bytes).toString();
  } catch {
    return undefined;
  }
}

/** The private key under a Secret's key, as PEM: converted if its bytes are PKCS#8 in DER, and otherwise `text`. */
export function privateKeyIn(secret: Secret, key: string, text: string): string {
  try {
    const parsed = createPrivateKey({ key: bytesOf(secret, key), format: "der", type: "pkcs8" });
    return parsed.export({ format: "pem", type: "pkcs8" }).toString();
  } catch {
    return text;
  }
}

/** Why the key that should hold the certificates to trust does not, and what to do. */
export function whyNoCertificates(secret: Secret | undefined, name: string, key: string): string {
  return (
    trustStoreCure(secret, name, key, [key]) ??
    `The key ${key} of Secret ${name} holds no PEM certificate, nor one in DER. ${PEM_CURE}`
  );
}

/** If one of `keys` holds a store: how to get its certificates into the key `wanted`. */
export function trustStoreCure(
  secret: Secret | undefined,
  name: string,
  wanted: string,
  keys = Object.keys(secret?.data ?? {}),
): string | undefined {
  const found = storeAmong(secret, keys);
  return (
    found &&
    `The key ${found.key} of Secret ${name} holds ${found.form.name}. Convert it with \`${found.form.certificates}\`, and put the result under the key ${wanted}.`
  );
}

/** If one of `keys` holds a store that can have a private key: how to get a client certificate out of it. */
export function keyStoreCure(secret: Secret, name: string, keys = Object.keys(secret.data ?? {})): string | undefined {
  const found = storeAmong(
    secret,
    keys.filter((key) => !/trust|^ca\./i.test(key)),
  );
  return (
    found?.form.login &&
    `The key ${found.key} of Secret ${name} holds ${found.form.name}. Convert it with \`${found.form.login}\`, and put the two files under the keys tls.crt and tls.key.`
  );
}
