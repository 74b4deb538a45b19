package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.chat;
import static io.epp.server.PublishingPool.pod;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.sim.events.EventSettings;
import io.epp.sim.pod.SimulatedPod;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** How text prompts get their tokens. */
class TokenizingTest {
    private static final String FIRST_TURN = "Tell me about ranks. ".repeat(200);
    private static final String ANSWER = "They share a pod. ".repeat(100);

    @TempDir
    Path folder;

    private PublishingPool start(String tokenParameters) throws Exception {
        String config = ConfigLoader.shippedText("precise.yaml")
                .replaceFirst(
                        "plugins:\n", "plugins:\n  - {type: token-producer, parameters: {" + tokenParameters + "}}\n");
        return new PublishingPool(
                folder, List.of(SimulatedPod.start(pod(4, EventSettings.bind(0)).build())), "--config-text=" + config);
    }

    private static Address cache(PublishingPool pool, String body) throws Exception {
        Address rank = pool.pods.get(0).addresses().get(2);
        pool.send(rank, CHAT, body);
        eventually(() -> assertThat(pool.picker.sum("epp_kv_index_blocks")).isPositive());
        return rank;
    }

    private static double lookups(PublishingPool pool, String outcome) throws IOException {
        return pool.picker.sum("epp_token_lookups_total", outcome);
    }

    private static void awaitCalls(PublishingPool pool, String result, int count) throws Exception {
        eventually(() ->
                assertThat(pool.picker.sum("epp_tokenizer_calls_total", result)).isEqualTo(count));
    }

    @Test
    void unseenTextIsTokenizedByThePoolAndItsFollowUpNeedsNoCall() throws Exception {
        try (var pool = start("maxWait: 1m")) {
            Address rank = cache(pool, chat(FIRST_TURN));

            assertThat(pool.pick(CHAT, chat(FIRST_TURN))).isEqualTo(rank);
            assertThat(lookups(pool, "waited")).isOne();

            assertThat(pool.pick(CHAT, chat(FIRST_TURN, ANSWER, "And then?"))).isEqualTo(rank);
            assertThat(lookups(pool, "remembered")).isOne();
            awaitCalls(pool, "ok", 2);

            pool.send(rank, "/reset_prefix_cache", "");
            // The engine announces a reset only with its next step.
            pool.send(rank, CHAT, chat("Hi"));
            pool.awaitBlocks(0);
            assertThat(pool.pick(CHAT, chat(FIRST_TURN, ANSWER, "And then?"))).isNotEqualTo(rank);
        }
    }

    @Test
    void renderServiceGetsItsOwnModelNameAndAFollowUpDoesNotWaitForIt() throws Exception {
        try (var render = new MockEngine("127.0.0.1");
                var pool = start(
                        "maxWait: 1h, modelName: base, vllm: {timeout: 1h, url: 'http://" + render.address + "'}")) {
            render.answer =
                    exchange -> MockEngine.send(exchange, "{\"token_ids\":" + Arrays.toString(new int[900]) + "}");
            pool.pick(CHAT, chat(FIRST_TURN));
            assertThat(render.seen.get(0).body())
                    .asString()
                    .isEqualTo(chat(FIRST_TURN).replace("\"m\"", "\"base\""));

            render.answer = exchange -> MockEngine.await(new CountDownLatch(1));
            pool.pick(CHAT, chat(FIRST_TURN, ANSWER, "And then?"));

            assertThat(lookups(pool, "remembered")).isOne();
            eventually(() -> assertThat(render.seen).hasSize(2));
        }
    }

    @Test
    void f27HangingTokenizerDelaysOnlyTheFirstFewRequestsAndOnlyBriefly() throws Exception {
        try (var render = new MockEngine("127.0.0.1");
                var pool = start("maxWait: 10ms, maxConcurrency: 5, vllm: {timeout: 1h, url: 'http://" + render.address
                        + "'}")) {
            render.answer = exchange -> MockEngine.await(new CountDownLatch(1));
            Address first = pool.pick(CHAT, chat(FIRST_TURN));
            assertThat(pool.pick(CHAT, chat(FIRST_TURN))).isEqualTo(first);
            for (int i = 0; i < 18; i++) {
                pool.pick(CHAT, chat(FIRST_TURN));
            }

            assertThat(lookups(pool, "late")).isEqualTo(5);
            assertThat(lookups(pool, "busy")).isEqualTo(15);
            pool.picker.awaitIdle();
        }
    }

    @Test
    void tokenizerThatTimesOutIsLeftAloneUntilAProbeSucceeds() throws Exception {
        try (var render = new MockEngine("127.0.0.1");
                var pool = start("maxWait: 1m, vllm: {timeout: 1s, url: 'http://" + render.address + "'}")) {
            render.answer = exchange -> MockEngine.await(new CountDownLatch(1));
            List<GatewayStream> streams = Stream.generate(() -> pool.picker.post(CHAT, chat(FIRST_TURN)))
                    .limit(3)
                    .toList();
            for (GatewayStream stream : streams) {
                assertThat(stream.destination()).isNotEmpty();
            }
            pool.pick(CHAT, chat(FIRST_TURN));
            assertThat(pool.picker.sum("epp_tokenizer_calls_total")).isEqualTo(3);
            assertThat(lookups(pool, "unavailable")).isEqualTo(4);
            assertThat(pool.picker.sum("epp_tokenizer_open_breakers")).isOne();

            render.answer = exchange -> MockEngine.send(exchange, "{\"token_ids\":[1]}");
            eventually(() -> {
                pool.pick(CHAT, chat(FIRST_TURN));
                assertThat(pool.picker.sum("epp_tokenizer_open_breakers")).isZero();
            });
        }
    }

    @Test
    void rememberedTextIsTokenizedAgainEachMinuteWithoutAWait() throws Exception {
        try (var pool = start("maxWait: 1m")) {
            String adapter = chat(FIRST_TURN).replace("\"m\"", "\"adapter-that-no-engine-has\"");
            for (int second = 0; second < 100; second += 2) {
                pool.pick(CHAT, adapter);
            }

            assertThat(lookups(pool, "remembered")).isEqualTo(49);
            awaitCalls(pool, "ok", 2);
        }
    }

    @Test
    void callThatMeetsAClosingConnectionIsMadeAgain() throws Exception {
        try (var render = new MockEngine("127.0.0.1");
                var pool = start("maxWait: 1m, vllm: {url: 'http://" + render.address + "'}")) {
            render.answer = exchange -> {
                if (render.seen.size() == 1) {
                    throw new IOException("the connection is closed without an answer");
                }
                MockEngine.send(exchange, "{\"token_ids\":[1]}");
            };

            pool.pick(CHAT, chat(FIRST_TURN));

            assertThat(pool.picker.sum("epp_tokenizer_calls_total", "ok")).isOne();
            assertThat(pool.picker.sum("epp_tokenizer_calls_total", "failed")).isZero();
        }
    }

    @Test
    void clientsMistakesDoNotShutTheTokenizer() throws Exception {
        try (var render = new MockEngine("127.0.0.1");
                var pool = start("maxWait: 1m, vllm: {url: 'http://" + render.address + "'}")) {
            render.answer = exchange -> MockEngine.send(exchange, 400, "no");
            for (int i = 0; i < 16; i++) {
                pool.pick(CHAT, chat(FIRST_TURN));
            }

            awaitCalls(pool, "refused", 16);
            assertThat(pool.picker.sum("epp_tokenizer_open_breakers")).isZero();
        }
    }

    @Test
    void waitingRequestKeepsItsMessagesInOrderAndHoldsNothingOnceItsClientLeaves() throws Exception {
        var release = new CountDownLatch(1);
        try (var render = new MockEngine("127.0.0.1");
                var pool = start("maxWait: 1h, vllm: {timeout: 1h, url: 'http://" + render.address + "'}")) {
            render.answer = exchange -> {
                MockEngine.await(release);
                MockEngine.send(exchange, "{\"token_ids\":[1]}");
            };
            GatewayStream leaves = pool.picker.post(CHAT, chat(FIRST_TURN));
            GatewayStream stays = pool.picker
                    .open()
                    .headers(CHAT)
                    .body(chat(FIRST_TURN), false)
                    .trailers()
                    .responseHeaders(200, "");
            eventually(() -> assertThat(render.seen).hasSize(2));
            leaves.cancel();
            eventually(() -> assertThat(pool.picker.sum("llm_d_epp_extproc_streams_inflight"))
                    .isOne());
            release.countDown();

            assertThat(stays.destination()).isNotEmpty();
            assertThat(stays.reply().hasRequestBody()).isTrue();
            assertThat(stays.reply().hasRequestTrailers()).isTrue();
            assertThat(stays.reply().hasResponseHeaders()).isTrue();
            stays.finish();
            pool.picker.awaitIdle();
            assertThat(pool.picker.sum("llm_d_epp_request_total")).isOne();
        }
    }
}
