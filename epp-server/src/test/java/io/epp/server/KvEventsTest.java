package io.epp.server;

import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.server.PublishingPool.pod;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.Place;
import io.epp.sim.events.EventEncoding;
import io.epp.sim.events.EventSettings;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.testing.CapturedLog;
import io.epp.testing.RealParts;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Routing on real ZeroMQ events, with token-id prompts. */
class KvEventsTest {
    private static final String PRECISE = "--kv-events-port=5557";
    private static final int BLOCKS = 16;
    private static final int BLOCK_TOKENS = 64;

    @TempDir
    Path folder;

    private static int[] tokens(int first) {
        return IntStream.range(first, first + BLOCKS * BLOCK_TOKENS).toArray();
    }

    private static String prompt(int first) {
        return "{\"model\":\"m\",\"max_tokens\":1,\"prompt\":" + Arrays.toString(tokens(first)) + "}";
    }

    private PublishingPool start(PodSettings.Builder... settings) throws Exception {
        List<SimulatedPod> pods = new ArrayList<>();
        for (PodSettings.Builder pod : settings) {
            pods.add(SimulatedPod.start(pod.build()));
        }
        return new PublishingPool(folder, pods, PRECISE);
    }

    @Test
    void f23RestartedEngineLosesItsOldBlocksAndEarnsNewOnes() throws Exception {
        try (var pool = start(pod(1, EventSettings.bind(0)), pod(1, EventSettings.bind(0)))) {
            SimulatedPod old = pool.pods.remove(1);
            Address rank = old.addresses().get(0);
            int eventPort = old.events().port();
            pool.send(rank, COMPLETIONS, prompt(1));
            pool.send(rank, COMPLETIONS, prompt(2));
            pool.awaitBlocks(2 * BLOCKS);

            old.close();
            pool.pods.add(SimulatedPod.start(
                    pod(1, EventSettings.bind(eventPort)).firstPort(rank.port()).build()));
            eventually(() -> {
                pool.picker.clock.advance(Duration.ofSeconds(1));
                assertThat(pool.pods.get(1).events().hasSubscribers()).isTrue();
            });
            pool.send(rank, COMPLETIONS, prompt(3));

            eventually(() -> assertThat(pool.picker.sum("epp_kv_events_total", "restarts"))
                    .isOne());
            pool.awaitBlocks(BLOCKS);
            assertThat(pool.pick(COMPLETIONS, prompt(3))).isEqualTo(rank);
            assertThat(pool.pick(COMPLETIONS, prompt(1))).isNotEqualTo(rank);
        }
    }

    @Test
    void f24EventsAreCreditedToTheRankThatSentThem() throws Exception {
        try (var pool = start(pod(8, EventSettings.bind(0).withTopic("kv@127.0.0.1@m")))) {
            Address third = pool.pods.get(0).addresses().get(3);
            pool.send(third, COMPLETIONS, prompt(1));
            pool.awaitBlocks(BLOCKS);

            assertThat(pool.pick(COMPLETIONS, prompt(1))).isEqualTo(third);
            assertThat(pool.picker.sum("epp_prefix_picks_total", "\"precise\"")).isOne();
            assertThat(pool.picker.sum("epp_token_lookups_total", "given")).isOne();
            assertThat(pool.picker.sum("epp_tokenizer_calls_total")).isZero();

            String manual = Files.readString(RealParts.repository().resolve("docs/reference/metrics.md"));
            assertThat(pool.picker.seriesNames())
                    .contains("epp_kv_events_total")
                    .allMatch(name -> manual.contains("`" + name + "`"));
        }
    }

    @Test
    void f25ArraysAndMapsAreBothIndexed() throws Exception {
        try (var pool = start(
                pod(1, EventSettings.bind(0).withEncoding(EventEncoding.ARRAY)),
                pod(1, EventSettings.bind(0).withEncoding(EventEncoding.MAP)))) {
            Address arrays = pool.pods.get(0).addresses().get(0);
            Address maps = pool.pods.get(1).addresses().get(0);
            pool.send(arrays, COMPLETIONS, prompt(1));
            pool.send(maps, COMPLETIONS, prompt(2));
            pool.awaitBlocks(2 * BLOCKS);

            assertThat(pool.pick(COMPLETIONS, prompt(2))).isEqualTo(maps);
            assertThat(pool.pick(COMPLETIONS, prompt(1))).isEqualTo(arrays);
            assertThat(pool.pick(COMPLETIONS, prompt(1))).isEqualTo(arrays);
        }
    }

    @Test
    void f26CreditSurvivesOneOfTwoRemovalsAndEndsAtAClear() throws Exception {
        try (var pool = start(pod(1, EventSettings.bind(0)), pod(1, EventSettings.bind(0)))) {
            SimulatedPod pod = pool.pods.get(1);
            long[] hashes = LongStream.rangeClosed(1, BLOCKS).toArray();
            var stored = new KvEvent.Stored(
                    hashes, null, tokens(1), BLOCK_TOKENS, null, null, null, List.of(), Place.UNSPECIFIED, null, null);
            pod.events().publish(0, List.of(stored, stored, new KvEvent.Removed(hashes, Place.UNSPECIFIED)));
            pool.awaitBlocks(BLOCKS);
            assertThat(pool.pick(COMPLETIONS, prompt(1)))
                    .isEqualTo(pod.addresses().get(0));

            pod.events().publish(0, List.of(new KvEvent.Cleared()));
            pool.awaitBlocks(0);
            assertThat(pool.pick(COMPLETIONS, prompt(1)))
                    .isNotEqualTo(pod.addresses().get(0));
        }
    }

    @Test
    void pickerThatStartsLateFillsItsIndexByReplay() throws Exception {
        var pod = SimulatedPod.start(pod(1, EventSettings.bind(0).withReplay(0)).build());
        var stored = new KvEvent.Stored(
                new long[] {1}, null, new int[16], 16, null, null, null, List.of(), Place.UNSPECIFIED, null, null);
        pod.events().publish(0, List.of(stored));

        try (var pool = new PublishingPool(
                folder,
                List.of(pod),
                "--kv-events-port=" + pod.events().port(),
                "--kv-events-replay-port=" + pod.events().replayPort())) {
            pool.awaitBlocks(1);
        }
    }

    @Test
    void flagSaysSoIfTheConfigHasNoUseForIt() throws Exception {
        try (var log = new CapturedLog();
                var picker = new TestPicker(1, PRECISE, TestPicker.THREE_SCORERS)) {
            assertThat(log.lines()).anyMatch(line -> line.contains("KV event flags have no effect"));
        }
    }
}
