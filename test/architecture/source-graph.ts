import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { inRepository } from "../sandbox/repository.ts";

export interface Import {
  /** A path from the repository's root, or the name of a package or Node module. */
  target: string;
  /** The names between the braces. */
  names: string[];
}

export interface SourceFile {
  path: string;
  text: string;
  /** Imports of types and re-exports count like any other. */
  imports: Import[];
}

const STATIC_IMPORT = /^(?:import|export)\s(?:([^;"]*)\sfrom\s)?"([^"]+)"/gm;
const DYNAMIC_IMPORT = /\bimport\(()"([^"]+)"\)/g;

export function parseSource(path: string, text: string): SourceFile {
  const matches = [...text.matchAll(STATIC_IMPORT), ...text.matchAll(DYNAMIC_IMPORT)];
  const imports = matches.map(([, clause = "", specifier = ""]) => ({
    target: specifier.startsWith(".") ? posix.join(posix.dirname(path), specifier) : specifier,
    names: clause.replace(/\btype\b|\bas \w+/g, "").match(/[\w*]+/g) ?? [],
  }));
  return { path, text, imports };
}

/** Every TypeScript file in these top-level folders, by path. */
export function readSources(folders: string[]): Map<string, SourceFile> {
  const paths = folders.flatMap((folder) =>
    readdirSync(inRepository(folder), { recursive: true, encoding: "utf8" })
      .filter((name) => name.endsWith(".ts"))
      .map((name) => posix.join(folder, name)),
  );
  return new Map(paths.map((path) => [path, parseSource(path, readFileSync(inRepository(path), "utf8"))]));
}

/** Cycles of imports, each as "a -> b -> a". Empty exactly when there is none. */
export function cyclesIn(sources: Map<string, SourceFile>): string[] {
  const cycles = new Set<string>();
  const finished = new Set<string>();
  const visit = (path: string, trail: string[]): void => {
    if (trail.includes(path)) cycles.add([...trail.slice(trail.indexOf(path)), path].join(" -> "));
    if (trail.includes(path) || finished.has(path)) return;
    for (const { target } of sources.get(path)?.imports ?? []) visit(target, [...trail, path]);
    finished.add(path);
  };
  for (const path of sources.keys()) visit(path, []);
  return [...cycles];
}

/** The same imports, between the neighbours in one folder: each of its files, and each of its subfolders as a whole. */
export function betweenNeighbours(sources: Map<string, SourceFile>): Map<string, SourceFile> {
  const neighbours = new Map<string, SourceFile>();
  for (const { path, imports } of sources.values()) {
    for (const { target, names } of imports.filter((it) => sources.has(it.target))) {
      const [from, to] = [path.split("/"), target.split("/")];
      const depth = from.findIndex((part, index) => part !== to[index]) + 1;
      const importer = from.slice(0, depth).join("/");
      const neighbour = neighbours.get(importer) ?? { path: importer, text: "", imports: [] };
      neighbour.imports.push({ target: to.slice(0, depth).join("/"), names });
      neighbours.set(importer, neighbour);
    }
  }
  return neighbours;
}

/** These files and all that they import, directly or not. Each comes with the chain of imports that leads to it. */
export function reachableFrom(sources: Map<string, SourceFile>, starts: SourceFile[]): Map<SourceFile, string> {
  const reached = new Map(starts.map((file) => [file, file.path]));
  for (const [{ imports }, chain] of reached) {
    for (const { target } of imports) {
      const file = sources.get(target);
      if (file && !reached.has(file)) reached.set(file, `${chain} -> ${target}`);
    }
  }
  return reached;
}
