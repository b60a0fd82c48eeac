import { dump } from "js-yaml";
import { customResourceDefinition } from "./definitions.ts";
import { apiReference } from "./reference.ts";
import { GROUP } from "./schema/common.ts";
import { KINDS } from "./schema/kinds.ts";

const NOTICE = "# Generated from crds/schema by `npm run generate`.\n";

/** The content of every file that `npm run generate` writes, by its path from the project's root. */
export function generatedFiles(): Map<string, string> {
  const crds = KINDS.map((kind): [string, string] => [
    `crds/${kind.plural}.${GROUP}.yaml`,
    dump(customResourceDefinition(kind), { noRefs: true, lineWidth: 120 }),
  ]);
  const template = `{{- if .Values.crds.install }}\n${NOTICE}${crds.map(([, yaml]) => yaml).join("---\n")}{{- end }}\n`;
  return new Map([
    ...crds.map(([path, yaml]): [string, string] => [path, NOTICE + yaml]),
    ["charts/understudy/templates/crds.yaml", template],
    ["docs/api.md", apiReference(KINDS)],
  ]);
}
