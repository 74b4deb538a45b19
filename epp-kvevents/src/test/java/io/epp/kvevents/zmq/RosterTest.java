package io.epp.kvevents.zmq;

import static io.epp.kvevents.zmq.SubscriberRig.LOOPBACK;
import static io.epp.kvevents.zmq.SubscriberRig.spec;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.EndpointSpec;
import io.epp.kvevents.Subscription;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Dials nothing. */
class RosterTest {
    private static final Subscription DIALLING = new Subscription(5557, 6557, null, "");

    private final Datastore datastore = new Datastore();
    private Roster roster = Roster.EMPTY;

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

    private List<String> ports() {
        roster = roster.next(datastore.snapshot(), DIALLING);
        return roster.sources().stream()
                .map(source -> source.problem() != null
                        ? source.problem()
                        : source.events().port() + "/" + source.replay().port())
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
        roster = roster.next(datastore.snapshot(), DIALLING);

        Source source = roster.attribute(publisher, rank);

        assertThat(source == null ? null : source.endpoint().spec().name()).isEqualTo(expected);
    }
}
