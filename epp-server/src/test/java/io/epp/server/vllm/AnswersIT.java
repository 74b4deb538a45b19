package io.epp.server.vllm;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.util.HashSet;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** In a pool that splits prefill from decode over NIXL, the answer through epp equals the engine's own. */
@Order(1)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class AnswersIT {
    @AutoClose
    private static SplitPool pool;

    private static final Set<Shape> SHAPES_TRIED = new HashSet<>();
    private static int compared;
    private static int equal;
    private static int split;

    @BeforeAll
    static void start() throws Exception {
        pool = new SplitPool();
    }

    @AfterAll
    static void summarize() throws Exception {
        Results.summarize(
                "Answers: %d of %d equal the engine's own, over %d request shapes; %d were split",
                equal, compared, SHAPES_TRIED.size(), split);
    }

    /** Makes the fault by hand, to show that these prompts and this comparison would reveal it. */
    @Order(1)
    @ParameterizedTest
    @EnumSource
    void anotherPromptsKvChangesTheAnswer(Api api) throws Exception {
        ObjectNode request = Shape.plainRequest(api, "dog");
        Answer own = askDecode(api, request).succeeded();
        ObjectNode other = Shape.plainRequest(api, "river").put(api.limitField, 1);
        other.set("kv_transfer_params", Json.object("do_remote_decode: true, do_remote_prefill: false"));
        JsonNode handOver = Json.read(
                        pool.prefill.client.ask(api, other).succeeded().body())
                .get("kv_transfer_params");

        Answer poisoned =
                askDecode(api, request.set("kv_transfer_params", handOver)).succeeded();

        assertThat(poisoned.promptTokens()).isEqualTo(own.promptTokens());
        assertThatThrownBy(() -> poisoned.assertSameAs(own)).hasMessageContaining("dog");
    }

    @Order(2)
    @Test
    void theAdapterChangesTheAnswer() throws Exception {
        ObjectNode request = Shape.plainRequest(Api.COMPLETIONS, "dog").put("logprobs", 0);
        JsonNode base =
                Json.read(askDecode(Api.COMPLETIONS, request).succeeded().body());
        JsonNode tuned = Json.read(askDecode(Api.COMPLETIONS, request.put("model", Setup.ADAPTER))
                .succeeded()
                .body());

        String first = "/choices/0/logprobs/token_logprobs/0";
        assertThat(tuned.at(first).asDouble()).isNotCloseTo(base.at(first).asDouble(), within(0.01));
    }

    @Order(3)
    @ParameterizedTest
    @EnumSource
    void cachedTokensAreThoseOfPrefill(SplitPool.Way way) throws Exception {
        ObjectNode request = Shape.plainRequest(Api.CHAT, "dog");
        pool.prefill.client.ask(Api.CHAT, request).succeeded();

        assertThat(pool.client(way).ask(Api.CHAT, request).cachedTokens()).isEqualTo(Setup.BLOCK_TOKENS);
    }

    /** Only the engine that gave a response has it stored, so prefill cannot render the follow-up. */
    @Order(4)
    @ParameterizedTest
    @EnumSource
    void aStoredResponseCanBeContinued(SplitPool.Way way) throws Exception {
        ObjectNode first = Shape.plainRequest(Api.RESPONSES, "dog").put("store", true);
        ObjectNode next = Shape.plainRequest(Api.RESPONSES, "river");
        Answer stored = pool.client(way).ask(Api.RESPONSES, first).succeeded();
        next.set("previous_response_id", Json.read(stored.body()).get("id"));

        Answer answer = pool.client(way).ask(Api.RESPONSES, next);

        answer.assertSameAs(askDecode(Api.RESPONSES, next).succeeded());
        assertThat(answer.promptTokens()).isGreaterThan(2 * stored.promptTokens());
    }

    static Stream<Arguments> shapes() {
        return Shapes.all().stream()
                .flatMap(shape -> shape.streams()
                        ? Stream.of(arguments(shape, false), arguments(shape, true))
                        : Stream.of(arguments(shape, false)));
    }

    @Order(5)
    @ParameterizedTest
    @MethodSource("shapes")
    void theAnswerEqualsTheEnginesOwn(Shape shape, boolean streamed) throws Exception {
        ObjectNode request = shape.newRequest(streamed);
        Answer own = askDecode(shape.api(), request);
        assertThat(own.status()).as("%s: %s", shape, own.body()).isEqualTo(shape.status());
        SHAPES_TRIED.add(shape);

        assertAll(
                shape + (streamed ? ", streamed" : ""),
                Stream.of(SplitPool.Way.values())
                        .map(way -> () -> assertAll(way.name(), () -> compare(shape, request, way, own))));
    }

    @Order(6)
    @Test
    void theEnginesAreAliveAndNoTransferFailed() throws Exception {
        assertThat(pool.decode.isHealthy()).as("decode is healthy").isTrue();
        assertThat(pool.prefill.isHealthy()).as("prefill is healthy").isTrue();
        assertThat(pool.decode.metrics().sum("vllm:nixl_num_failed_transfers_total"))
                .isZero();
    }

    private static void compare(Shape shape, ObjectNode request, SplitPool.Way way, Answer own) throws Exception {
        pool.decode.clearCache();
        long transferredBefore = pool.transferredTokens();
        long skippedBefore = pool.skipped(way);

        Answer answer = pool.client(way).ask(shape.api(), request);

        compared++;
        answer.assertSameAs(own);
        equal++;
        if (own.status() != 200) {
            return;
        }
        boolean skipped = pool.skipped(way) > skippedBefore;
        if (shape.run() != Run.EITHER) {
            assertThat(skipped).as("counted as skipped").isEqualTo(shape.run() == Run.DECODE_ALONE);
        }
        long transferred = pool.transferredTokens() - transferredBefore;
        if (skipped) {
            assertThat(transferred).as("tokens that decode received").isZero();
        } else {
            assertThat(transferred).as("tokens that decode received").isCloseTo(own.promptTokens(), within(1L));
            split++;
        }
    }

    /** The cache is cleared first, so that no block of an earlier hand-over can reach the answer. */
    private static Answer askDecode(Api api, ObjectNode request) throws Exception {
        pool.decode.clearCache();
        return pool.decode.client.ask(api, request);
    }
}
