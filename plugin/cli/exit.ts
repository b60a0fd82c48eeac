/** The exit codes. Scripts depend on them, and the help and the manual list them. */
export const EXIT = {
  ok: 0,
  error: 1,
  usage: 2,
  unhealthy: 3,
  refused: 4,
  timedOut: 5,
  unknown: 6,
  interrupted: 130,
} as const;
export type Exit = keyof typeof EXIT;

/** Ends a command with a message for the user. */
export class Failure extends Error {
  readonly exit: Exit;

  constructor(exit: Exit, message: string) {
    super(message);
    this.exit = exit;
  }
}
