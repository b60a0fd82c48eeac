import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { type OpenApiSchema, openApiSchema } from "../../crds/definitions.ts";
import { generatedFiles } from "../../crds/generated-files.ts";
import { KINDS } from "../../crds/schema/kinds.ts";

const files = generatedFiles();

test.each([...files.keys()])("%s matches the schemas", (path) => {
  const committed = readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
  // Not a diff, which would bury the message.
  expect(committed === files.get(path), `${path} is out of date. Run \`npm run generate\`.`).toBe(true);
});

function fieldsOf(schema: OpenApiSchema, path = ""): [string, OpenApiSchema][] {
  if (schema.items) return fieldsOf(schema.items, `${path}[]`);
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => [
    [`${path}.${name}`, field],
    ...fieldsOf(field, `${path}.${name}`),
  ]);
}

test.each(KINDS)("every field of $kind has a description", (kind) => {
  const fields = fieldsOf(openApiSchema(kind));
  expect(fields.map(([path]) => path)).toContain(".status.conditions[].reason");
  // The API server describes metadata itself.
  expect(fields.filter(([, { description }]) => !description?.trim()).map(([path]) => path)).toEqual([".metadata"]);
});
