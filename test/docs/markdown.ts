import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { inRepository } from "../sandbox/repository.ts";

export const read = (path: string): string => readFileSync(inRepository(path), "utf8");

/** Every Markdown file of the project, as a path from the repository's root. */
export function markdownFiles(folder = ""): string[] {
  return readdirSync(inRepository(folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) return path.endsWith(".md") ? [path] : [];
    const isGenerated = entry.name.startsWith(".") || ["node_modules", "dist"].includes(entry.name);
    return isGenerated ? [] : markdownFiles(path);
  });
}

/** A page without its fenced code blocks, in which `#` begins a comment and brackets are no link. */
export function proseOf(path: string): string {
  return read(path).replace(/^ *```.*?^ *```/gms, "");
}

/** The anchors of a page's headings, spelled as GitHub spells them. */
export function anchorsOf(path: string): string[] {
  const headings = proseOf(path).match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}
