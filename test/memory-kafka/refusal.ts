import { protocolErrors } from "@platformatic/kafka";
import { required } from "../../common/required.ts";

/** Thrown where Kafka throws an `ApiException`. Whoever builds the reply turns it into an error code. */
export class Refusal extends Error {
  /** The error's name in Kafka's protocol guide. */
  readonly id: string;

  constructor(id: string, detail = id) {
    super(detail);
    this.id = id;
  }
}

export function codeOf(id: string): number {
  return required(protocolErrors[id], `the error ${id}`).code;
}

export interface Outcome {
  errorCode: number;
  errorMessage: string | null;
}

export const SUCCESS: Outcome = { errorCode: 0, errorMessage: null };

/** One part of a reply: the fields that `work` returns or, if it is refused, `fallback` with the error. */
export function attempt<T extends object>(fallback: T, work: () => NoInfer<T>): T & Outcome {
  try {
    return { errorCode: 0, errorMessage: null, ...work() };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { errorCode: codeOf(error.id), errorMessage: error.message, ...fallback };
  }
}

export function outcomeOf(work: () => unknown): Outcome {
  return attempt({}, () => {
    work();
    return {};
  });
}
