import type { Side } from "../../model/side.ts";
import { hasNativeReplication } from "../../model/side.ts";

/**
 * What a link's grants and topics must allow for, given who copies its records. `copierRulesOf` is the one place that
 * asks the brokers who that is. The `Copier` is chosen by the rules' name, and other code asks for the rule it needs.
 */
export interface CopierRules {
  name: "pods" | "brokers";
  /** Whether the copier also writes to the source, to send positions back. */
  writesToSource: boolean;
  /**
   * Whether copying goes on after the link has let go of a topic. Only a seal then revokes the copier's grants, because
   * the copier would never stop trying, and its backlog would grow for ever.
   */
  outlivesLink: boolean;
  /** Whether one topic that the copier may not use stops it for all, so that a new topic must wait for its grants. */
  needsGrantsFirst: boolean;
  /** Whether a topic that is copied both ways needs an id, by which the copier recognizes its own writes. */
  needsTopicIds: boolean;
}

const BY_PODS: CopierRules = {
  name: "pods",
  writesToSource: false,
  outlivesLink: false,
  needsGrantsFirst: true,
  needsTopicIds: true,
};

const BY_BROKERS: CopierRules = {
  name: "brokers",
  writesToSource: true,
  outlivesLink: true,
  needsGrantsFirst: false,
  needsTopicIds: false,
};

export function copierRulesOf(sides: readonly Side[]): CopierRules {
  return sides.some(hasNativeReplication) ? BY_BROKERS : BY_PODS;
}
