/** The parts of a probe that matter only past its pace, for one that never gets there. */
export const UNPACED = {
  pace: { small: 1, perSecond: 1, mostAtOnce: 1 },
  loadOf: () => 0,
  pollHeartbeats: async (last: object) => last,
  refresh: (own: object) => own,
};
