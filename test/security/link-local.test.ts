import type { LookupFunction } from "node:net";
import { describe, expect, test, vi } from "vitest";
import { ANYWHERE, addressOfUrl, refusalOf } from "../../brokers/net/allowlist.ts";
import { guardedLookup } from "../../brokers/net/dial-guard.ts";
import { siteRefusalOf } from "../../kube/allowlist.ts";

// These addresses go only to pure functions and to a hook with a fake resolver. Nothing here may open a socket.
const REFUSED = ["169.254.0.0", "169.254.255.255", "fe80::1", "FEBF::1", "fe80::1%eth0", "fd00:ec2::254"];
const MAPPED = ["::ffff:169.254.7.7", "::ffff:a9fe:707", "0:0:0:0:0:ffff:a9fe:0707"];
const ALLOWED = ["169.253.255.255", "169.255.0.0", "10.0.0.1", "127.0.0.1", "::1", "fec0::1", "::ffff:10.0.0.1"];

describe("a literal address", () => {
  test.each([...REFUSED, ...MAPPED, "[fe80::1]"])("%s is refused even when it is listed", (host) => {
    for (const hosts of [[], [host]])
      expect(refusalOf({ hosts, ports: [] }, { host, port: 80 })).toMatch(/link-local.*Give it a routable address/);
  });

  test.each(ALLOWED)("%s is allowed", (host) => {
    expect(refusalOf(ANYWHERE, { host, port: 80 })).toBeUndefined();
  });

  test.each(["0xa9fe0707", "2851997447", "169.254.1799", "[::ffff:169.254.7.7]"])("is found in https://%s", (host) => {
    const url = new URL(`https://${host}`);
    expect(refusalOf(ANYWHERE, addressOfUrl(url))).toContain("link-local");
    expect(siteRefusalOf(ANYWHERE, url, false)).toContain("link-local");
  });
});

describe("the lookup hook", () => {
  function answerTo(resolver: LookupFunction): unknown[] | undefined {
    const done = vi.fn();
    guardedLookup(resolver)("broker.invalid", {}, done);
    expect(done).toHaveBeenCalledOnce();
    return done.mock.calls[0];
  }
  const several = (...addresses: string[]) => addresses.map((address) => ({ address, family: 0 }));

  test.each([...REFUSED, ...MAPPED])("withholds %s, alone or among others", (address) => {
    const message = expect.stringContaining(`broker.invalid resolves to ${address}`);
    for (const found of [address, several("10.0.0.1", address)]) {
      const answer = answerTo((_host, _options, done) => done(null, found));
      expect(answer).toEqual([expect.objectContaining({ code: "destinationRefused", message }), []]);
    }
  });

  test("passes on other answers, and failures", () => {
    expect(answerTo((_host, _options, done) => done(null, "10.0.0.1", 4))).toEqual([null, "10.0.0.1", 4]);
    expect(answerTo((_host, _options, done) => done(null, several(...ALLOWED)))?.[1]).toEqual(several(...ALLOWED));
    const failure = new Error("ENOTFOUND");
    expect(answerTo((_host, _options, done) => done(failure, []))?.[0]).toBe(failure);
  });
});

test.each([
  ["https://api.example.org", false, true],
  ["https://api.example.org", true, false],
  ["http://api.example.org", false, false],
  ["http://api.example.com", true, true],
])("under an allowlist, the site %s, unverified: %s, is allowed: %s", (server, unverified, allowed) => {
  expect(siteRefusalOf({ hosts: ["*.example.com"], ports: [] }, new URL(server), unverified)).toEqual(
    allowed ? undefined : expect.stringMatching(/allowedHosts.*insecure-skip-tls-verify/),
  );
});
