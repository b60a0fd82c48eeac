import * as library from "@platformatic/kafka";
import { expect, test } from "vitest";
import * as calls from "../../brokers/kafka/protocol/apis.ts";

/** The library tells which header a version has only to the connection that it sends a request on. */
function headersOf({ key, version }) {
  const { api } = Object.values(library).find((it) => it?.api?.key === key && it.api.version === version);
  let headers: boolean[] | undefined;
  api({
    send: (_key, _version, _encode, _parse, request, reply) => {
      headers = [request, reply];
    },
  });
  return headers;
}

test.for(Object.entries(calls))("every version of %s has the headers that the library gives it", ([, versions]) => {
  for (const api of [versions].flat()) expect([api.flexible, api.flexible]).toEqual(headersOf(api));
});
