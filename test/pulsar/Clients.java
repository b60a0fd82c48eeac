import org.apache.pulsar.client.api.AuthenticationFactory;
import org.apache.pulsar.client.api.PulsarClient;

/** Keeps a producer and a consumer connected over Pulsar's own protocol. Arguments: URL, topic, subscription. */
public class Clients {
  public static void main(String[] args) throws Exception {
    var login = AuthenticationFactory.token(System.getenv("TOKEN"));
    var client = PulsarClient.builder().serviceUrl(args[0]).authentication(login).build();
    client.newProducer().topic(args[1]).create();
    client.newConsumer().topic(args[1]).subscriptionName(args[2]).subscribe();
    Thread.currentThread().join();
  }
}
