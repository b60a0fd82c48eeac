import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.atomic.AtomicReference;
import java.util.zip.CRC32C;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.*;

/** Writes and reads gigabytes with Kafka's own client, behind a line of JSON each way. See load.ts. */
public class Load {
  public record Request(
      String call, Map<String, Object> config, String topic, int partitions, int records, int perTransaction, List<Side> sides) {}

  /** A cluster to read, and the offset at which to begin in each partition. */
  public record Side(Map<String, Object> config, long[] from) {}

  public record Digest(long[] records, long[] hashes, long[] next) {}

  static final int VALUE_BYTES = 1024;
  static final int ABORT_EVERY = 10;
  static final String[] WORDS =
      ("black white red blue green steel oak cotton leather small large compact wireless classic premium basic "
              + "chair lamp cable kettle jacket bottle charger notebook speaker backpack monitor blanket")
          .split(" ");
  /** Further apart than any codec looks back, so that repeating them compresses no better. */
  static final byte[][] VALUES = new byte[20_011][];

  static long written;
  static KafkaProducer<byte[], byte[]> holder;

  public static void main(String[] args) throws Exception {
    var random = new Random(1);
    for (int i = 0; i < VALUES.length; i++) VALUES[i] = order(random);
    var json = new ObjectMapper();
    var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = lines.readLine()) != null; ) {
      Object answer;
      try {
        var request = json.readValue(line, Request.class);
        answer = Map.of("value", switch (request.call) {
          case "fill" -> fill(request);
          case "hold" -> hold(request);
          case "release" -> release();
          default -> request.sides.parallelStream().map(side -> digest(request.topic, side)).toList();
        });
      } catch (Exception error) {
        answer = Map.of("error", error.toString());
      }
      System.out.println(json.writeValueAsString(answer));
    }
  }

  /** An order with random ids, amounts and words. */
  static byte[] order(Random random) {
    var text = new StringBuilder("{\"orderId\":\"" + new UUID(random.nextLong(), random.nextLong()) + "\",\"customerId\":");
    text.append(random.nextInt(10_000_000)).append(",\"status\":\"placed\",\"currency\":\"EUR\",\"items\":[");
    for (var comma = ""; text.length() < VALUE_BYTES - 170; comma = ",") {
      text.append(comma).append("{\"sku\":\"").append(Long.toHexString(random.nextLong() >>> 16)).append("\",\"name\":\"");
      for (int word = 0; word < 3; word++) text.append(word == 0 ? "" : " ").append(WORDS[random.nextInt(WORDS.length)]);
      text.append("\",\"quantity\":").append(1 + random.nextInt(9)).append(",\"unitPrice\":");
      text.append(random.nextInt(50_000) / 100.0).append(",\"warehouse\":\"w-").append(random.nextInt(40)).append("\"}");
    }
    text.append("],\"trace\":\"");
    while (text.length() < VALUE_BYTES - 2) text.append(Character.forDigit(random.nextInt(16), 16));
    return text.append("\"}").toString().getBytes(StandardCharsets.UTF_8);
  }

  static KafkaProducer<byte[], byte[]> producer(Request request) {
    return new KafkaProducer<>(request.config, new ByteArraySerializer(), new ByteArraySerializer());
  }

  /** Gives the number of records that were committed. */
  static long fill(Request request) throws Exception {
    var failure = new AtomicReference<Exception>();
    Callback noteFailure = (stored, error) -> failure.compareAndSet(null, error);
    boolean transactional = request.perTransaction > 0;
    int step = transactional ? request.perTransaction : request.records;
    long committed = 0;
    try (var producer = producer(request)) {
      if (transactional) producer.initTransactions();
      for (int sent = 0, round = 1; sent < request.records; round++) {
        if (transactional) producer.beginTransaction();
        int count = Math.min(step, request.records - sent);
        for (int i = 0; i < count; i++, sent++, written++) {
          var key = ("order-" + written).getBytes(StandardCharsets.UTF_8);
          var value = VALUES[(int) (written % VALUES.length)];
          producer.send(new ProducerRecord<>(request.topic, sent % request.partitions, key, value), noteFailure);
        }
        producer.flush();
        if (transactional && round % ABORT_EVERY == 0) producer.abortTransaction();
        else {
          if (transactional) producer.commitTransaction();
          committed += count;
        }
      }
    }
    if (failure.get() != null) throw failure.get();
    return committed;
  }

  /** An open transaction on every partition hides all that follows it from readers of committed records. */
  static boolean hold(Request request) {
    holder = producer(request);
    holder.initTransactions();
    holder.beginTransaction();
    for (int partition = 0; partition < request.partitions; partition++)
      holder.send(new ProducerRecord<>(request.topic, partition, null, new byte[0]));
    holder.flush();
    return true;
  }

  static boolean release() {
    holder.abortTransaction();
    holder.close();
    return true;
  }

  /** Of each partition's committed keys, values, headers and timestamps, in order. The client checks every CRC. */
  static Digest digest(String topic, Side side) {
    int count = side.from.length;
    var digest = new Digest(new long[count], new long[count], new long[count]);
    var partitions = new ArrayList<TopicPartition>();
    for (int index = 0; index < count; index++) partitions.add(new TopicPartition(topic, index));
    try (var consumer = new KafkaConsumer<>(side.config, new ByteBufferDeserializer(), new ByteBufferDeserializer())) {
      consumer.assign(partitions);
      for (var it : partitions) consumer.seek(it, side.from[it.partition()]);
      var ends = consumer.endOffsets(partitions);
      var crc = new CRC32C();
      while (partitions.stream().anyMatch(it -> consumer.position(it) < ends.get(it))) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          crc.reset();
          crc.update(record.key());
          crc.update(record.value());
          for (var header : record.headers()) crc.update(header.key().getBytes(StandardCharsets.UTF_8));
          int index = record.partition();
          digest.records[index]++;
          // Within 48 bits, which JSON carries exactly.
          digest.hashes[index] = (digest.hashes[index] * 1_000_003 + crc.getValue() + record.timestamp()) & 0xffff_ffff_ffffL;
        }
      }
      for (var it : partitions) digest.next[it.partition()] = consumer.position(it);
    }
    return digest;
  }
}
