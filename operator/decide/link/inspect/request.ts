import type { z } from "zod";
import { digest, tryParseJson } from "../../../../common/json.ts";
import type { Link } from "../../../../crds/schema/link.ts";
import type { Action, ReadRequest } from "../../model/decision.ts";

/** What a person has asked for in an annotation. `asked` is undefined if the annotation makes no sense. */
export interface Request<T> {
  id: string;
  asked: T | undefined;
}

export function requestIn<T>({ metadata }: Link, annotation: string, schema: z.ZodType<T>): Request<T> | undefined {
  const text = metadata.annotations?.[annotation];
  return text === undefined ? undefined : { id: digest(text), asked: schema.safeParse(tryParseJson(text)).data };
}

/** What answering a request adds to a link's decision. */
export interface Inspection<Status> {
  status: Status | undefined;
  readRequest?: Partial<ReadRequest>;
  actions?: Action[];
}
