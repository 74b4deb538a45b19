package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.chat;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.KvEvent;
import io.epp.server.support.Closer;
import io.epp.sim.events.EventSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.testing.CapturedLog;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** The faults that show only under traffic. */
class RunningChecksTest {
    private final Closer closer = new Closer();
    private final CapturedLog log = closer.own(new CapturedLog());
    private TestPicker picker;

    @AfterEach
    void stop() {
        closer.close();
    }

    private void answer(String body, int cachedOf4000) throws Exception {
        answer(body, cachedOf4000, CHAT);
    }

    private void answer(String body, int cachedOf4000, String path) throws Exception {
        picker.post(path, body)
                .responseHeaders(200, "application/json")
                .responseBody(
                        "{\"usage\":{\"prompt_tokens\":4000,\"prompt_tokens_details\":{\"cached_tokens\":"
                                + cachedOf4000 + "}}}",
                        true)
                .finish();
    }

    private double failures(String check) throws IOException {
        picker.server.watchdog().round();
        return picker.sum("epp_check_failures", '"' + check + '"');
    }

    private void assertFailsAndIsLoggedOnce(String check, String subject) throws IOException {
        assertThat(List.of(failures(check), failures(check))).containsOnly(1.0);
        assertThat(log.warnings())
                .filteredOn(line -> line.startsWith("check "))
                .singleElement()
                .asString()
                .contains(check, subject, "Fix: ");
    }

    @Test
    void scorerWithNoInput() throws Exception {
        List<MockEngine> engines = TestPicker.engines(2);
        engines.forEach(engine -> engine.metrics = MockEngine.page(0, ""));
        picker = closer.own(new TestPicker(engines, TestPicker.THREE_SCORERS));
        picker.awaitScrapes();
        for (int i = 0; i < 20; i++) {
            assertThat(failures("scorer_input")).isZero();
            answer(chat("a"), 0);
        }
        assertFailsAndIsLoggedOnce("scorer_input", "kv-cache-utilization-scorer");

        engines.get(0).metrics = MockEngine.IDLE;
        eventually(() -> {
            answer(chat("a"), 0);
            assertThat(failures("scorer_input")).isZero();
        });
    }

    @Test
    void hiddenPromptsUnderTheDefaultPolicyButNotPathsThatHaveNone() throws Exception {
        picker = closer.own(new TestPicker(2));
        for (int i = 0; i < 20; i++) {
            picker.serve("/tokenize", "{}");
        }
        assertThat(failures("scorer_input")).isZero();

        for (int i = 0; i < 20; i++) {
            picker.serve(CHAT, "{}");
        }
        assertFailsAndIsLoggedOnce("scorer_input", "no prompt");
    }

    @Test
    void promptsWithMediaSayNothingOfPredictions() throws Exception {
        picker = closer.own(new TestPicker(1));
        for (int i = 0; i < 20; i++) {
            answer("{\"messages\":[{\"role\":\"user\",\"content\":[{\"image_url\":\"a\"}]}]}", 1000);
        }

        assertThat(failures("cache_hits")).isZero();
    }

    @Test
    void publisherThatIsSilentWhileItsRankTakesTraffic() throws Exception {
        var pod = closer.own(
                SimulatedPod.start(PublishingPool.pod(1, EventSettings.bind(0)).build()));
        picker = closer.own(new TestPicker(
                0,
                "--endpoints=" + pod.addresses().get(0),
                "--kv-events-port=" + pod.events().port()));
        eventually(() -> assertThat(pod.events().hasSubscribers()).isTrue());
        for (int i = 0; i < 14; i++) {
            assertThat(failures("silent_publisher"))
                    .as("without usage, the engine may have had them cached")
                    .isZero();
            picker.serve(CHAT, SplitRig.longChat(100 + i, ""));
        }
        pod.events().publish(0, List.of(new KvEvent.Cleared()));
        eventually(
                () -> assertThat(picker.sum("epp_kv_events_total", "cleared")).isPositive());
        for (int i = 0; i < 10; i++) {
            assertThat(failures("silent_publisher")).isZero();
            answer(
                    GatewayStream.completion("")
                            .replace("\"\"", Collections.nCopies(4000, i).toString()),
                    0,
                    GatewayStream.COMPLETIONS);
        }
        assertFailsAndIsLoggedOnce("silent_publisher", pod.addresses().get(0).toString());

        pod.events().publish(0, List.of(new KvEvent.Cleared()));
        eventually(() -> assertThat(failures("silent_publisher")).isZero());
    }

    @Test
    void rankThatIsIdleWhileItsSiblingIsLoaded() throws Exception {
        picker = closer.own(new TestPicker(
                2, TestPicker.config("{type: prefix-cache-scorer, parameters: {preventPinning: false}}")));
        int loaded = 0;
        for (int i = 0; i < 8; i++) {
            loaded = picker.rankOf(picker.post(CHAT, chat("the same")).destination());
        }
        assertThat(failures("idle_rank")).isZero();

        picker.clock.advance(Duration.ofSeconds(30));

        assertFailsAndIsLoggedOnce("idle_rank", picker.address(1 - loaded));
    }

    @Test
    void predictedHitsThatTheEngineDoesNotDeliver() throws Exception {
        picker = closer.own(new TestPicker(1));
        for (int i = 0; i < 30; i++) {
            answer(SplitRig.longChat(1, ""), i == 0 ? 0 : 3968);
        }
        assertThat(failures("cache_hits")).isZero();

        for (int i = 0; i < 20; i++) {
            answer(SplitRig.longChat(1, ""), 0);
        }

        assertFailsAndIsLoggedOnce("cache_hits", picker.address(0));
        picker.clock.advance(Duration.ofMinutes(30));
        assertThat(failures("cache_hits")).isZero();
    }
}
