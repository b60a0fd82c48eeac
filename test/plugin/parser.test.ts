import { expect, test } from "vitest";
import { CONNECTION, type Flags } from "../../plugin/cli/flags.ts";
import { parseCommandLine } from "../../plugin/cli/parser.ts";
import { COMMANDS } from "../../plugin/commands/all.ts";

// The parser merges all commands' flags by name, so one command's flag could change how another's is read.
test.for(COMMANDS)("every flag of $name is read as declared, before the command and after it", (command) => {
  const words = [...command.name.split(" "), "orders"];
  const declared: Flags = { ...CONNECTION, ...command.flags };
  for (const [name, { type, short, multiple }] of Object.entries(declared)) {
    const text = multiple ? ["value"] : "value";
    const expected = { command, name: "orders", flags: { [name]: type === "string" ? text : true } };
    const flag = [short ? `-${short}` : `--${name}`, ...(type === "string" ? ["value"] : [])];
    expect(parseCommandLine(COMMANDS, [...flag, ...words])).toEqual(expected);
    expect(parseCommandLine(COMMANDS, [...words, ...flag])).toEqual(expected);
  }
});
