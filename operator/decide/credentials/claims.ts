export {
  type Claim,
  claimKey,
  claimOf,
  claimSchema,
  claimsOn,
  preexistingGrantsOf,
  shareUser,
} from "../model/rights/claims.ts"; // moved
