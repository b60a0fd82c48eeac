import { z } from "zod";

type Fields = Record<string, unknown>;

/**
 * An object schema whose fields are stored under other keys, so that code can rename a field of a released format.
 * `storedKeys` maps a field's name to its stored key. Parsing gives the names, and `z.encode` gives the stored keys.
 */
export function withStoredKeys<Schema extends z.ZodObject>(
  schema: Schema,
  storedKeys: { [Name in keyof z.output<Schema>]?: string },
): z.ZodType<z.output<Schema>, Fields> {
  const keyOfName = new Map(Object.entries(storedKeys as Record<string, string>));
  const nameOfKey = new Map([...keyOfName].map(([name, key]) => [key, name]));
  return z.codec(z.record(z.string(), z.unknown()), schema, {
    decode: (stored) => renamed(stored, nameOfKey) as z.input<Schema>,
    encode: (fields) => renamed(fields as Fields, keyOfName),
  });
}

function renamed(fields: Fields, newNames: ReadonlyMap<string, string>): Fields {
  const result: Fields = {};
  for (const name of Object.keys(fields)) if (name !== "__proto__") result[newNames.get(name) ?? name] = fields[name];
  return result;
}
