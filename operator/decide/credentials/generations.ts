export {
  copiesOut,
  directionPrefix,
  isReplicatorUser,
  legacyRecoveryPrefix,
  recoveryPrefix,
  replicatorsOn,
} from "../model/rights/replicator-users.ts"; // moved
export { type Generation, generationIn, generationSecret, generationSecretName } from "./generation.ts"; // moved
export { type Credentials, directionLogin, recoveryLogin, signingKeyOf, unlessAdministrator } from "./logins.ts"; // moved
export { directionWorks, isEnrolled, loginFails, loginWorks, needsSetUp, targetGrants } from "./readiness.ts"; // moved
