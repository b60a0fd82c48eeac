import kafkajs from "../../kafka/kafkajs.mjs";
import { report } from "../trouble.mjs";
import { connect, METADATA_MS } from "./broker.mjs";

const ALL_REPLICAS = -1;
const byKey = kafkajs.Partitioners.DefaultPartitioner();

/** `partitionsInUse` holds the producer back from a new partition. Omitted: all are used. */
export function sender(settings, partitionsInUse) {
  const broker = settings.endpoints.join();
  // The caller retries, at a steady pace where kafkajs would back off.
  const producer = connect(settings, { retry: { retries: 0 } }).producer({
    allowAutoTopicCreation: false,
    metadataMaxAge: METADATA_MS,
    createPartitioner: () => (call) => {
      const inUse = partitionsInUse?.() ?? call.partitionMetadata.length;
      return byKey({ ...call, partitionMetadata: call.partitionMetadata.filter((it) => it.partitionId < inUse) });
    },
  });

  return async (key, value) => {
    try {
      await producer.connect();
      const acknowledged = await producer.send({
        topic: settings.topic,
        acks: ALL_REPLICAS,
        messages: [{ key, value }],
      });
      if (acknowledged.length === 0) throw new Error("The record was not sent.");
      report(broker);
      return broker;
    } catch (error) {
      report(broker, error.message);
      return undefined;
    }
  };
}
