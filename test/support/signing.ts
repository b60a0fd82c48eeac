import { SigningKey } from "../../pod-contract/signing.ts";

/** For links whose orders a test writes itself. */
export const signingKey = Buffer.alloc(32, 1).toString("base64url");
export const signers = [new SigningKey(signingKey).signer];
