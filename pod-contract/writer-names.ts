// The names from which a driver derives its writer ids. Those are stored with users' records, so no name may change.

/** The writer of a topic's copies, repairs and recovered records during one topic generation. */
export function generationWriter(writerSeed: string, generation: number): string {
  return `${writerSeed}/${generation}`;
}

/** The writer of the diverted records that a person has delivered. */
export function redeliveryWriter(writerSeed: string): string {
  return `${writerSeed}/diverted`;
}

/** In an active-active link, the writer of the copies that come from the topic with this id on this cluster. */
export function originWriter(cluster: string, topicId: string): string {
  return `origin/${cluster}/${topicId}`;
}
