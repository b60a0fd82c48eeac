import { BrokerError } from "../api/model/errors.ts";

/** The largest payload that Narad stores. */
const MAX_PAYLOAD_BYTES = 1024 * 1024;

export interface Message {
  offset: number;
  key: Buffer | undefined;
  payload: Buffer;
  json: boolean;
  /** Narad keeps only whole seconds. */
  timestampMs: number;
  receiptHandle: string | undefined;
}

const [QUOTE, BACKSLASH, COLON, COMMA, SPACE, LETTER_U] = [0x22, 0x5c, 0x3a, 0x2c, 0x20, 0x75];
const [OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY] = [0x7b, 0x7d, 0x5b, 0x5d];
/** Up to this many bytes, a loop finds a string's end sooner than a call to `indexOf`. */
const SHORT_STRING = 48;

/**
 * Parses a consume reply. Narad embeds a JSON payload in its reply as it was written. A JSON parser would round large
 * integers, drop whitespace and reject the Go-quoted keys of older releases, so the reply is sliced instead.
 */
export function parseMessage(reply: Buffer): Message {
  const fields = members(reply);
  const text = (name: string): string | undefined => {
    const value = fields.get(name);
    return value && unquote(value).toString();
  };
  const payload = fields.get("payload");
  const offset = Number(fields.get("offset")?.toString());
  if (!payload || !Number.isSafeInteger(offset)) throw malformed();
  const key = fields.get("key");
  return {
    offset,
    key: text("key_encoding") === "base64" ? Buffer.from(text("key") ?? "", "base64") : key && unquote(key),
    ...decodePayload(payload, text("payload_encoding")),
    timestampMs: 1000 * Number(fields.get("timestamp")?.toString()),
    receiptHandle: text("receipt_handle"),
  };
}

function decodePayload(raw: Buffer, encoding: string | undefined): { payload: Buffer; json: boolean } {
  if (encoding === "base64") return { payload: Buffer.from(raw.toString("latin1"), "base64"), json: false };
  // Narad returns the text hi and the JSON "hi" alike. Copied as JSON, both read on the target as they did on the
  // source.
  if (raw.length <= MAX_PAYLOAD_BYTES) return { payload: raw, json: true };
  // The payload grew past the limit in the reply: text by being quoted, or JSON by being escaped between nodes.
  return raw[0] === QUOTE ? { payload: unquote(raw), json: false } : { payload: compactJson(raw), json: true };
}

const JSON_NOISE = /\\u(?:003[ce]|0026|202[89])|\\.|"|[ \t\r\n]+/g;

/**
 * A canonical form of JSON text. Narad 2.0 drops whitespace and escapes HTML in JSON that one node reads for another,
 * and this form is the same with or without those changes. The text is not parsed, because parsing would make
 * neighbouring large integers equal.
 */
export function compactJson(json: Buffer): Buffer {
  if (isCompact(json)) return json;
  let inString = false;
  const text = json.toString("latin1").replace(JSON_NOISE, (token) => {
    if (token === '"') inString = !inString;
    else if (token.startsWith("\\")) return token.length > 2 ? utf8(JSON.parse(`"${token}"`)) : token;
    else if (!inString) return "";
    return token;
  });
  return Buffer.from(text, "latin1");
}

/** Most payloads are already compact, and checking that is much cheaper than rewriting them. */
function isCompact(json: Buffer): boolean {
  for (let at = json.indexOf(BACKSLASH); at >= 0; at = json.indexOf(BACKSLASH, at + 2)) {
    if (json[at + 1] === LETTER_U) return false;
  }
  for (let at = 0; at < json.length; at++) {
    const byte = json[at] as number;
    if (byte === QUOTE) at = closingQuote(json, at);
    else if (byte <= SPACE) return false;
  }
  return true;
}

/** Where the string that opens at `opening` closes, or the text's length if it does not. */
function closingQuote(text: Buffer, opening: number): number {
  let at = opening + 1;
  for (const near = Math.min(text.length, at + SHORT_STRING); at < near; at++) {
    if (text[at] === QUOTE) return at;
    if (text[at] === BACKSLASH) at++;
  }
  for (at = text.indexOf(QUOTE, at); at >= 0; at = text.indexOf(QUOTE, at + 1)) {
    let backslashes = 0;
    while (text[at - 1 - backslashes] === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

/** The raw bytes of each top-level value of a JSON object. */
function members(object: Buffer): Map<string, Buffer> {
  const found = new Map<string, Buffer>();
  let depth = 0;
  let name = "";
  let start = 0;
  for (let at = 0; at < object.length; at++) {
    const byte = object[at];
    if (byte === QUOTE) {
      at = closingQuote(object, at);
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      if (depth++ === 0) start = at + 1;
    } else if (depth > 1) {
      if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) depth--;
    } else if (byte === COLON) {
      name = object.toString("latin1", start, at).trim().slice(1, -1);
      start = at + 1;
    } else if (byte === COMMA || byte === CLOSE_OBJECT) {
      found.set(name, object.subarray(start, at));
      if (byte === CLOSE_OBJECT) return found;
      start = at + 1;
    }
  }
  throw malformed();
}

const ESCAPE = /\\x([0-9a-f]{2})|((?:\\u[0-9a-fA-F]{4})+)|\\U([0-9a-f]{8})|\\(.)/g;
const CONTROLS: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** Decodes a string in JSON's or Go's quoting. The work is done in Latin-1, which maps each byte to one character. */
function unquote(quoted: Buffer): Buffer {
  const inner = quoted.toString("latin1", quoted.indexOf(QUOTE) + 1, quoted.lastIndexOf(QUOTE));
  const bytes = inner.replace(
    ESCAPE,
    (whole: string, byte?: string, units?: string, point?: string, other?: string) => {
      if (byte) return String.fromCharCode(Number.parseInt(byte, 16));
      if (units) return utf8(JSON.parse(`"${units}"`));
      if (point) return utf8(String.fromCodePoint(Number.parseInt(point, 16)));
      return other ? (CONTROLS[other] ?? other) : whole;
    },
  );
  return Buffer.from(bytes, "latin1");
}

function utf8(text: string): string {
  return Buffer.from(text).toString("latin1");
}

function malformed(): BrokerError {
  return new BrokerError("unavailable", "A consume reply is not a Narad message. Check the endpoint.");
}
