import { createPrivateKey, X509Certificate } from "node:crypto";

/** The attributes that RFC 2253 has names for. Any other is written as its number and its encoding. */
const NAMED = ["CN", "L", "ST", "O", "OU", "C", "STREET", "DC", "UID"];
const EMAIL = { name: "EMAILADDRESS", oid: "1.2.840.113549.1.9.1", tag: 0x16, maxLength: 127 };

export const PEM_CURE = "Check that it is whole, has its line breaks and is not base64-encoded twice.";

/** The first certificate of a PEM chain. Undefined if the text has none. */
export function parseCertificate(pem: string): X509Certificate | undefined {
  try {
    return new X509Certificate(pem);
  } catch {
    return undefined;
  }
}

/** Whether `pem` is the certificate's private key. Undefined if it is not a private key at all. */
export function isKeyOf(certificate: X509Certificate, pem: string): boolean | undefined {
  try {
    return certificate.checkPrivateKey(createPrivateKey(pem));
  } catch {
    return undefined;
  }
}

/**
 * A certificate's subject as Java spells it under RFC 2253, such as `CN=x,O=y`, which is the name that a Kafka broker
 * gives the client. Undefined where that cannot be told from Node's spelling.
 */
export function subjectOf({ subject }: Pick<X509Certificate, "subject">): string | undefined {
  if (!subject) return undefined;
  const parts = subject.split("\n").map((part) => part.split(" + ").map(attribute));
  if (parts.flat().includes(undefined)) return undefined;
  return parts
    .map((part) => part.join("+"))
    .reverse()
    .join(",");
}

function attribute(text: string): string | undefined {
  const at = text.indexOf("=");
  const [name, value] = [text.slice(0, at).toUpperCase(), text.slice(at + 1)];
  // Node escapes every character that Java does, except "=" and "#".
  if (NAMED.includes(name)) return `${name}=${value.replace(/\\.|[=#]/g, (it) => (it.length > 1 ? it : `\\${it}`))}`;
  const bytes = Buffer.from(value.replace(/\\(.)/g, "$1"));
  if (name !== EMAIL.name || bytes.length > EMAIL.maxLength) return undefined;
  return `${EMAIL.oid}=#${Buffer.from([EMAIL.tag, bytes.length, ...bytes]).toString("hex")}`;
}
