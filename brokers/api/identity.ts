/** Narad has no cluster id, so each cluster is given one, under this key of its control journal. */
export const IDENTITY_KEY = "identity";
