export type ShopNames = ReturnType<typeof shopNames>;

/** A prefix lets several shops share one sandbox. They also share its two Clusters and their Remote. */
export function shopNames(prefix = "", topic = `${prefix}orders`) {
  return {
    topic,
    compactedTopic: `${prefix}customers`,
    user: `${prefix}shop`,
    passwordSecret: `${prefix}shop-password`,
    producer: `${prefix}checkout`,
    strayProducer: `${prefix}stray-checkout`,
    consumer: `${prefix}orders-worker`,
    group: `${prefix}orders-worker`,
    alias: `${prefix}orders-broker`,
    link: `${prefix}orders-dr`,
    plan: `${prefix}orders`,
  };
}
