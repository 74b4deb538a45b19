package io.epp.kvevents.zmq;

import static io.epp.kvevents.zmq.SubscriberRig.LOOPBACK;
import static io.epp.kvevents.zmq.SubscriberRig.spec;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.kvevents.Subscription;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Dials nothing. */
class PublisherDirectoryTest {
    private static final Subscription DIALLING = new Subscription(5557, 6557, null, "");

    private final Datastore datastore = new Datastore();
    private final Map<Endpoint, AdvertisedPorts> advertised = new HashMap<>();
    private Subscription subscription = DIALLING;
    private PublisherDirectory directory = PublisherDirectory.EMPTY;

    private static EndpointSpec pod(String name, String ip, int portIndex) {
        return new EndpointSpec(
                "test",
                name + "-rank-" + portIndex,
                new Address(ip, 8000 + 100 * portIndex),
                Map.of(),
                "uid",
                EndpointSpec.WHOLE_PORT,
                new EndpointSpec.PodPort(name, portIndex));
    }

    private static EndpointSpec local(int port) {
        return spec("127.0.0.1:" + port, LOOPBACK, port);
    }

    private static EndpointSpec labelled(int port, String eventPort) {
        return new EndpointSpec(
                "test", "e" + port, new Address(LOOPBACK, port), Map.of(HostLayout.PORT_LABEL, eventPort));
    }

    private void pool(EndpointSpec... specs) {
        datastore.replace(List.of(specs), "test");
    }

    private void pagesShow(int... ranks) {
        for (int i = 0; i < ranks.length; i++) {
            datastore.reportRanks(datastore.snapshot().endpoints().get(i), Set.of(ranks[i]));
        }
    }

    private void advertise(int endpoint, String host, int eventPort, int replayPort) {
        advertised.put(
                datastore.snapshot().endpoints().get(endpoint), new AdvertisedPorts(host, eventPort, replayPort));
    }

    private List<String> ports() {
        directory = directory.next(datastore.snapshot(), subscription, advertised);
        return directory.publishers().stream()
                .map(source -> source.problem() != null
                        ? source.problem()
                        : source.events().port() + "/"
                                + (source.replay() == null
                                        ? "none"
                                        : source.replay().port()))
                .toList();
    }

    @Test
    void podsPortsCountByTheirPlaceInThePoolUntilThePagesGiveGlobalRanks() {
        pool(pod("a", "127.0.0.2", 1), pod("a", "127.0.0.2", 3), pod("b", "127.0.0.3", 0));
        assertThat(ports()).containsExactly("5558/6558", "5560/6560", "5557/6557");

        pagesShow(9, 11, 4);

        assertThat(ports()).containsExactly("5566/6566", "5568/6568", "5561/6561");
    }

    @Test
    void separateEnginesOnOneHostCountByServingPortAndKeepTheirNumbers() {
        pool(local(8002), local(8000), local(8001));
        pagesShow(0);
        assertThat(ports()).containsExactly("5559/6559", "5557/6557", "5558/6558");
        pagesShow(0, 0, 0);
        assertThat(ports()).containsExactly("5559/6559", "5557/6557", "5558/6558");

        pool(local(8002), local(8001));
        assertThat(ports()).containsExactly("5559/6559", "5558/6558");

        pool(local(8002));
        assertThat(ports()).containsExactly("5559/6559");
    }

    @Test
    void labelNamesThePortOfRankZero() {
        pool(labelled(8000, "7000"), labelled(9000, "7100"), labelled(9100, "x"), labelled(9200, "65000"));
        pagesShow(0, 2);

        assertThat(ports())
                .containsExactly(
                        "7000/8000",
                        "7102/8102",
                        "the label kv-events-port is \"x\", not a port",
                        "rank 0 would use 66000, which is not a port");
    }

    @Test
    void advertisedPortsAreDialledOnTheEnginesOwnAddress() {
        subscription = new Subscription(5557, 0, null, "", true, true);
        pool(local(8000), local(8001), local(8002), local(8003), labelled(8004, "7400"));
        advertise(0, "*", 7000, 7001);
        advertise(1, LOOPBACK, 7100, 0);
        advertise(2, "picker", 7200, 7201);
        advertise(4, "*", 7500, 7501);

        assertThat(ports()).containsExactly("7000/7001", "7100/none", "5559/none", "5560/none", "7400/none");
        assertThat(directory.publishers())
                .allMatch(source -> source.events().ip().equals(LOOPBACK));
    }

    @Test
    void givenPortsWinAndAReplayIsTakenOnlyFromThePublisherThatIsDialled() {
        pool(local(8000), local(8001));
        advertise(0, "*", 5557, 7001);
        advertise(1, "*", 7100, 7101);
        assertThat(ports()).containsExactly("5557/6557", "5558/6558");

        subscription = new Subscription(5557, 0, null, "", false, true);

        assertThat(ports()).containsExactly("5557/7001", "5558/none");
    }

    @Test
    void enginesThatConnectToThePickerGiveOnlyTheirReplayPorts() {
        subscription = new Subscription(5557, 0, "tcp://*:6000", "", true, true);
        pool(local(8000), local(8001));
        advertise(0, LOOPBACK, 6000, 7001);
        advertise(1, LOOPBACK, 6000, 7101);

        assertThat(ports()).containsExactly("5557/7001", "5558/7101");
    }

    @Test
    void twoEndpointsNeverShareAPublisher() {
        pool(labelled(8000, "7000"), labelled(9000, "7000"));
        assertThat(ports())
                .satisfiesExactly(
                        first -> assertThat(first).isEqualTo("7000/8000"),
                        second -> assertThat(second).contains("another endpoint", HostLayout.PORT_LABEL));

        pool(labelled(8000, "5557"), local(8000 - 1));
        assertThat(ports()).containsOnlyOnce("5557/6557");
    }

    @ParameterizedTest
    @CsvSource(textBlock = """
        127.0.0.2:8000,    1, a-rank-1
        127.0.0.2:8100,     , a-rank-1
        127.0.0.2:8100,    0, a-rank-1
        127.0.0.2,         0, a-rank-0
        127.0.0.2,          ,
        127.0.0.2:8000,    2,
        a,                 1, a-rank-1
        a:8000,            0, a-rank-0
        b,                 5, b-rank-0
        b,                 4,
        127.0.0.3:9999,    5, b-rank-0
        [::1]:8000,        0, c-rank-0
        ::1,               3, c-rank-0
        0:0:0:0:0:0:0:1,    , c-rank-0
        ::1:8000,          0, c-rank-0
        127.0.0.1:8001,    0, 127.0.0.1:8001
        127.0.0.1:8000,    1, 127.0.0.1:8001
        127.0.0.1:8002,    0,
        127.0.0.9:8000,    0,
        :::,               0,
        """)
    void topicAndRankNameOneEndpointOrNone(String publisher, Integer rank, String expected) {
        pool(
                pod("b", "127.0.0.3", 0),
                pod("a", "127.0.0.2", 0),
                pod("a", "127.0.0.2", 1),
                pod("c", "::1", 0),
                local(8000),
                local(8001));
        pagesShow(5);
        directory = directory.next(datastore.snapshot(), DIALLING, Map.of());

        Publisher source = directory.attribute(publisher, rank);

        assertThat(source == null ? null : source.endpoint().spec().name()).isEqualTo(expected);
    }
}
