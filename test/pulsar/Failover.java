import java.util.concurrent.TimeUnit;
import org.apache.pulsar.client.api.AuthenticationFactory;
import org.apache.pulsar.client.api.PulsarClient;
import org.apache.pulsar.client.impl.ControlledClusterFailover;

/** One producer that follows Pulsar's own controlled failover. Arguments: first service URL, URL provider, topic. */
public class Failover {
  public static void main(String[] args) throws Exception {
    var failover = ControlledClusterFailover.builder().defaultServiceUrl(args[0]).urlProvider(args[1]);
    var client =
        PulsarClient.builder()
            .serviceUrlProvider(failover.checkInterval(1, TimeUnit.SECONDS).build())
            .authentication(AuthenticationFactory.token(System.getenv("TOKEN")))
            .tlsTrustCertsFilePath(System.getenv("CA_FILE"))
            .build();
    var producer = client.newProducer().topic(args[2]).sendTimeout(0, TimeUnit.SECONDS).create();
    for (int number = 0; ; number++) {
      producer.send(String.valueOf(number).getBytes());
      System.out.println("acknowledged " + number);
      Thread.sleep(200);
    }
  }
}
