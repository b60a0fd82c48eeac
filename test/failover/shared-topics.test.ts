import { describe, expect, test } from "vitest";
import { driverNamed } from "../../brokers/drivers.ts";
import { type Link, linkKind } from "../../crds/schema/link.ts";
import { conflictingLinkOf, upstreamOf } from "../../operator/decide/link/lifecycle/conflicts.ts";
import { normalize } from "../../operator/decide/link/modes/modes.ts";

import { finding, planless } from "./modes.ts";

describe("links that name the same topic", () => {
  const linkOf = (name: string, spec: object) =>
    ({ metadata: { name }, spec: linkKind.spec.parse({ remote: "r", source: "a", topics: ["t"], ...spec }) }) as Link;
  /** Like "standby a b". */
  function route(text: string) {
    const [kind = "", from = "", to = "", sharing] = text.split(" ");
    return {
      link: linkOf(text, kind === "restore" ? { mode: "readReplica", restore: {} } : { mode: kind }),
      from,
      to,
      isOlder: true,
      isNative: false,
      sharesUser: sharing !== undefined,
    };
  }

  test.for([
    ["readReplica a bucket", ["standby a b"], undefined],
    ["readReplica bucket c", ["readReplica a bucket", "readReplica bucket b"], undefined],
    ["restore bucket a", ["readReplica a bucket", "standby a b"], undefined],
    ["restore bucket b", ["standby a b"], "standby a b"],
    ["restore bucket a", ["activeActive a b"], "activeActive a b"],
    ["standby a b", ["restore bucket b"], undefined],
    ["readReplica a c", ["standby a b sharing"], "standby a b sharing"],
    ["standby a b", ["readReplica a c sharing"], undefined],
    ["standby a c", ["standby a b"], "standby a b"],
    ["readReplica c b", ["activeActive a b"], "activeActive a b"],
    ["readReplica c b", ["readReplica a b"], "readReplica a b"],
    ["restore bucket b", ["readReplica a b"], "readReplica a b"],
    ["readReplica b a", ["readReplica a b"], "readReplica a b"],
    ["readReplica c a", ["readReplica b c", "readReplica a b"], "readReplica a b"],
  ] as const)("%s beside %j yields to %s", ([link, older, conflictingLink]) => {
    expect(conflictingLinkOf(route(link), older.map(route))).toBe(conflictingLink);
  });

  test("a link that reads a copy says so, and meets its objective only if that copy does", () => {
    const [archive, replica] = [route("readReplica b bucket"), route("readReplica a c")];
    const neighbours = [route("standby a b")];
    expect([upstreamOf(archive, neighbours), upstreamOf(replica, neighbours)]).toEqual([
      neighbours[0]?.link,
      undefined,
    ]);
    const model = planless({ mode: "readReplica" }, (it) => {
      it.upstream = neighbours[0]?.link;
    });
    expect([finding(model, "RecoveryPointMet")?.reason, model.link.status?.dataAtRisk]).toEqual([
      "UpstreamBehind",
      expect.stringContaining("has not brought to a"),
    ]);
  });

  test.for([
    ["readReplica a c", "standby a b", false, true],
    ["readReplica b c", "standby a b", true, true],
    ["readReplica b c", "readReplica a b", true, true],
    ["readReplica a b", "readReplica b c", false, false],
    ["standby a b", "readReplica a c", true, false],
    ["readReplica c d", "standby a b", true, false],
  ] as const)(
    "where brokers copy by themselves, %s beside %s (older: %s) yields: %s",
    ([link, other, isOlder, yields]) => {
      expect(conflictingLinkOf({ ...route(link), isNative: true }, [{ ...route(other), isOlder }])).toBe(
        yields ? other : undefined,
      );
    },
  );

  test("a link to a bucket is a read replica without saying so", () => {
    const drivers = ["kafka", "s3"].map((name) => driverNamed(name).traits);
    expect(normalize(linkOf("x", {}), drivers).spec.mode).toBe("readReplica");
  });
});
