import { type OpenApiSchema, openApiSchema } from "./definitions.ts";
import { GROUP, type KindDefinition, VERSION } from "./schema/common.ts";

/** The manual's API reference. */
export function apiReference(kinds: KindDefinition[]): string {
  const intro = [
    "# API reference",
    "<!-- Generated from crds/schema by `npm run generate`. -->",
    `All four kinds are namespaced, in \`${GROUP}/${VERSION}\` and the category \`dr\`. Durations are written like \`30s\`, \`1h30m\` or \`90d\`. Every status also has \`observedGeneration\` and [conditions](alerts.md#conditions).`,
  ];
  return `${[...intro, ...kinds.flatMap(section)].join("\n\n")}\n`;
}

function section(definition: KindDefinition): string[] {
  const schema = openApiSchema(definition);
  const { spec = {}, status = {} } = schema.properties ?? {};
  const own = rows(status, "status").filter((row) => !/^\| `status\.(conditions|observedGeneration)/.test(row));
  const refusals = [schema, spec].flatMap((it) => it["x-kubernetes-validations"] ?? []);
  return [
    `## ${definition.kind}`,
    `${definition.description} Short name: \`${definition.shortName}\`.`,
    ["| Field | Type | Default | Description |", "|---|---|---|---|", ...rows(spec, "spec"), ...own].join("\n"),
    ...(refusals.length > 0 ? ["The API server also enforces:", refusals.map(refusal).join("\n")] : []),
  ];
}

function refusal({ fieldPath, message }: { fieldPath?: string; message: string }): string {
  return `- ${fieldPath ? `\`spec${fieldPath}\`: ` : ""}${message}`;
}

function rows(schema: OpenApiSchema, path: string): string[] {
  return Object.entries(schema.properties ?? {}).flatMap(([name, field]) => {
    const required = path.startsWith("spec") && schema.required?.includes(name) ? "required" : "";
    const fallback = field.default === undefined ? required : `\`${field.default}\``;
    const nested = field.items ? rows(field.items, `${path}.${name}[]`) : rows(field, `${path}.${name}`);
    return [`| \`${path}.${name}\` | ${typeOf(field)} | ${fallback} | ${field.description} |`, ...nested];
  });
}

function typeOf(field: OpenApiSchema): string {
  if (field.enum) return field.enum.map((value) => `\`${value}\``).join(", ");
  if (field.items) return `list of ${field.maxItems ? `up to ${field.maxItems} ` : ""}${field.items.type}s`;
  if (field.maxLength) return `string, up to ${field.maxLength} characters`;
  if (field.maxProperties) return `object, up to ${field.maxProperties} keys`;
  if (field.maximum !== undefined) return `${field.minimum} to ${field.maximum}`;
  return field.format === "date-time" ? "time" : (field.type ?? "");
}
