package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.sim.pod.Fault;
import io.epp.testing.Eventually;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Random;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.json.JsonMapper;

/** Every fault once; or, with {@code -Depp.soakMinutes=N}, again and again for that long. */
class SoakIT {
    private static final int MINUTES = Integer.getInteger("epp.soakMinutes", 0);
    private static final int LIMIT_MEBIBYTES = 512;

    @TempDir
    Path folder;

    @Test
    @Timeout(value = 1, unit = TimeUnit.DAYS)
    void onlyRequestsOnAKilledPartFailAndNothingIsLeftBehind() throws Exception {
        var trace = Conversations.first(20_000);
        List<Long> memoryByRound = new ArrayList<>();
        try (var rig = new SoakRig(folder);
                var client = new SoakClient(rig.envoyPort, trace, MINUTES > 0 ? 10 : 4)) {
            List<Eventually.Check> faults = new ArrayList<>(List.of(
                    rig::replacePod,
                    rig::restartEngine,
                    rig::hangEngine,
                    rig::killStore,
                    rig::killApiServer,
                    rig::killReplica));
            var random = new Random(1);
            double sharedLoad = 0;
            long end = System.nanoTime() + Duration.ofMinutes(MINUTES).toNanos();
            do {
                Collections.shuffle(faults, random);
                var engineFaults = new FutureTask<>(() -> breakEngineInEveryWay(rig));
                new Thread(engineFaults).start();
                for (Eventually.Check fault : faults) {
                    Thread.sleep(MINUTES > 0 ? 10_000 : 3_000);
                    fault.run();
                    sharedLoad += sharedLoadOf(rig.replicas.get(0));
                }
                engineFaults.get();
                memoryByRound.add(rig.replicas.get(0).mebibytes("VmRSS"));
            } while (System.nanoTime() - end < 0);
            client.stopSending();

            eventually(() -> assertThat(client.open).as("requests that hang").hasValue(0));
            Files.writeString(
                    Path.of("target", "soak.txt"),
                    "sent %s%nfailed: %d, in %d outages%nRSS after each round, MiB: %s; at most %d%n"
                            .formatted(
                                    client.sent,
                                    client.failures.size(),
                                    rig.outages.size(),
                                    memoryByRound,
                                    rig.replicas.get(0).mebibytes("VmHWM")));
            assertThat(client.sent).hasSize(7);
            assertThat(sharedLoad)
                    .as("load that one replica heard of from the other")
                    .isPositive();
            assertThat(client.corruptions).isEmpty();
            assertThat(client.failures)
                    .isNotEmpty()
                    .allSatisfy(failure -> assertThat(rig.outages)
                            .as("%s", failure)
                            .anyMatch(outage -> failure.to() - outage.from() >= 0
                                    && outage.to() - failure.from() >= 0
                                    && (outage.ip().isEmpty()
                                            || failure.picked().startsWith(outage.ip() + ":"))));
            for (Jar replica : rig.replicas) {
                assertRecovered(replica);
            }
        }
        if (memoryByRound.size() >= 6) {
            long byHalfway = Collections.max(memoryByRound.subList(0, memoryByRound.size() / 2));
            assertThat(memoryByRound).as("memory levels off").allMatch(used -> used < 1.15 * byHalfway);
        }
    }

    private static Void breakEngineInEveryWay(SoakRig rig) throws Exception {
        for (Fault fault : EnumSet.complementOf(EnumSet.of(Fault.NONE))) {
            rig.breakEngine(fault, Duration.ofSeconds(MINUTES > 0 ? 15 : 3));
            Thread.sleep(MINUTES > 0 ? 20_000 : 1_000);
        }
        return null;
    }

    private static double sharedLoadOf(Jar replica) throws Exception {
        return SoakRig.get(replica, "/metrics")
                .lines()
                .filter(line -> line.startsWith("epp_state_peer_requests "))
                .mapToDouble(line -> Double.parseDouble(line.split(" ")[1]))
                .sum();
    }

    private static void assertRecovered(Jar replica) throws Exception {
        eventually(() -> {
            List<String> page = SoakRig.get(replica, "/metrics").lines().toList();
            for (String count :
                    List.of("llm_d_epp_extproc_streams_inflight", "llm_d_epp_request_running", "epp_held_body_bytes")) {
                assertThat(page)
                        .filteredOn(line -> line.startsWith(count))
                        .isNotEmpty()
                        .allMatch(line -> line.endsWith(" 0.0"));
            }
            assertThat(page)
                    .contains(
                            "epp_state_store_connected 1.0",
                            "epp_state_peers 1.0",
                            "epp_state_peer_requests 0.0",
                            "epp_kubernetes_connected 1.0",
                            "llm_d_epp_kv_cache_events_active_subscribers 4.0");
            assertThat(JsonMapper.shared()
                            .readTree(SoakRig.get(replica, "/debug/endpoints"))
                            .findValues("inFlight"))
                    .hasSize(4)
                    .allMatch(count -> count.asInt() == 0);
        });
        assertThat(replica.err()).doesNotContain("\"level\":\"error\"");
        assertThat(replica.mebibytes("VmHWM")).isLessThan(LIMIT_MEBIBYTES);
    }
}
