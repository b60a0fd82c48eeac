// Node 20 gives every object made by `{ ...first, more }` a hidden class of its own. That takes some microseconds, slows
// each later read of the object, and fills the old generation. Decisions and the data path make such objects all the
// time. A literal that begins by spreading `null` has the same value, and shares its hidden class as others do.
import { parse } from "acorn";
import { simple } from "acorn-walk";

/** The same module, in which no object literal begins by spreading an object. */
export function withSharedShapes(source: string): string {
  const starts: number[] = [];
  simple(parse(source, { ecmaVersion: "latest", sourceType: "module" }), {
    ObjectExpression({ properties: [first] }): void {
      if (first?.type === "SpreadElement") starts.push(first.start);
    },
  });
  const cuts = [0, ...starts.sort((left, right) => left - right)];
  return cuts.map((from, index) => source.slice(from, cuts[index + 1])).join("...null,");
}
