export function messageOf(error: unknown): string {
  // A failure to connect to a name with several addresses has no message of its own.
  if (error instanceof AggregateError && error.message === "") return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}

/** One bounded line with no control characters, fit for a status, an Event or a terminal. */
export function printable(text: string, maxLength = 1024): string {
  const line = text.replace(/[\p{Cc}\p{Cf}\s]+/gu, " ").trim();
  // The truncation may fall inside a surrogate pair, whose first half is then dropped.
  return line.length > maxLength ? `${line.slice(0, maxLength - 3).replace(/\p{Cs}$/u, "")}...` : line;
}

/** "a, b, c and 4 more": a list that stays short however many there are. */
export function listed(items: readonly string[], most = 5): string {
  const shown = items.slice(0, most).join(", ");
  return items.length > most ? `${shown} and ${items.length - most} more` : shown;
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function capitalized<Text extends string>(text: Text): Capitalize<Text> {
  return (text.charAt(0).toUpperCase() + text.slice(1)) as Capitalize<Text>;
}

export function splitList(text: string): string[] {
  return text.split(/[\s,]+/).filter((item) => item !== "");
}
