/**
 * The control journal's key for the identity that the operator gives each cluster, since not every broker has a cluster
 * id.
 */
export const IDENTITY_KEY = "identity";
