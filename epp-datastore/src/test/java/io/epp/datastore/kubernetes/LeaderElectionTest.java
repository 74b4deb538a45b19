package io.epp.datastore.kubernetes;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.ApiServer;
import io.epp.testing.CapturedLog;
import io.epp.testing.Eventually;
import io.epp.testing.ManualClock;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class LeaderElectionTest {
    private final ManualClock clock = new ManualClock();
    private ApiServer api;
    private String namespace;
    private List<LeaderElection> replicas;

    @BeforeEach
    void threeReplicas() throws Exception {
        api = ApiServer.shared();
        namespace = api.newNamespace();
        replicas =
                Stream.of("a", "b", "c").map(identity -> replica(identity, "")).toList();
    }

    private LeaderElection replica(String identity, String revision) {
        return new LeaderElection(
                api.admin(), namespace, "lease", identity, revision, LeaderElection.Timing.USUAL, clock);
    }

    @Test
    void standbysServeOnlyWhileAnotherRevisionLeads() {
        List<LeaderElection> all =
                List.of(replica("a", "v1"), replica("b", "v2"), replica("c", "v2"), replica("d", ""));
        all.forEach(LeaderElection::campaign);
        assertThat(all).map(LeaderElection::isLeader).containsExactly(true, false, false, false);
        assertThat(all).map(LeaderElection::serves).containsExactly(true, true, true, false);

        all.get(0).close();
        assertThat(all).map(LeaderElection::serves).containsExactly(false, true, true, false);

        all.subList(1, 4).forEach(LeaderElection::campaign);
        assertThat(all).map(LeaderElection::serves).containsExactly(false, true, false, false);
    }

    @Test
    void standbyThatCannotReadTheLeaseStopsServing() {
        LeaderElection newer = replica("new", "v2");
        replicas.get(0).campaign();
        newer.campaign();
        assertThat(newer.serves()).isTrue();

        clock.advance(LeaderElection.Timing.USUAL.leadsFor());

        assertThat(newer.serves()).isFalse();
    }

    private List<Boolean> leading() {
        return replicas.stream().map(LeaderElection::isLeader).toList();
    }

    @Test
    void exactlyOneOfARaceLeadsAndKeepsLeadingWhileItRenews() {
        replicas.parallelStream().forEach(LeaderElection::campaign);
        List<Boolean> first = leading();

        for (int i = 0; i < 10; i++) {
            clock.advance(Duration.ofSeconds(9));
            replicas.forEach(LeaderElection::campaign);
        }

        assertThat(first).containsOnlyOnce(true);
        assertThat(leading()).isEqualTo(first);
    }

    @Test
    void f31LeaderThatDiesUnannouncedIsReplacedOnlyAfterItHasSteppedDown() {
        replicas.forEach(LeaderElection::campaign);

        clock.advance(Duration.ofSeconds(14));
        replicas.get(1).campaign();
        assertThat(leading()).containsExactly(false, false, false);

        clock.advance(Duration.ofSeconds(1));
        replicas.get(1).campaign();
        replicas.forEach(LeaderElection::campaign);
        assertThat(leading()).containsExactly(false, true, false);
    }

    @Test
    void closingHandsOverAtOnce() throws Exception {
        replicas.forEach(LeaderElection::campaign);

        replicas.get(0).close();

        Eventually.eventually(() -> {
            replicas.get(2).campaign();
            assertThat(leading()).containsExactly(false, false, true);
        });
    }

    @Test
    void replicaThatMayNotUseLeasesSaysSoOnce() throws Exception {
        try (var client = KubernetesClients.create(api.kubeconfig(api.tokenOf(namespace, "nobody"), api.port()));
                var log = new CapturedLog()) {
            var election = new LeaderElection(client, namespace, "lease", "a", "", LeaderElection.Timing.USUAL, clock);

            election.campaign();
            election.campaign();

            assertThat(election.isLeader()).isFalse();
            assertThat(log.warnings()).singleElement().asString().contains("forbidden", "leases");
        }
    }
}
