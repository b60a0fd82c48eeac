import { readFileSync } from "node:fs";
import { inRepository } from "../repository.ts";
import { BUCKET } from "./start.ts";

/** The manual's own policy, so that the rights it lists are the ones tested. */
export function policyOf(role: "operator" | "uploader" | "reader", prefix: string): object {
  const text = readFileSync(inRepository(`docs/examples/bucket-policies/${role}.json`), "utf8");
  return JSON.parse(text.replaceAll("acme-archive", BUCKET).replaceAll("/shop/", `/${prefix}/`));
}
