/**
 * The most batches that one partition may have in flight. A leader remembers only a producer's last five batches, and
 * so would not recognise an older one that is sent again.
 */
export const MAX_LANES = 5;
