package io.epp.server.request;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.epp.datastore.Datastore;
import io.epp.datastore.rules.ModelRules;
import io.epp.scheduling.Policy;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.Telemetry;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.RequestObserver;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.RequestSummary.Ending;
import io.epp.scheduling.api.Stage;
import io.epp.scheduling.api.Usage;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.metrics.LabelLimits;
import io.epp.server.metrics.Metrics;
import io.epp.testing.ManualClock;
import io.epp.testing.Pools;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import org.assertj.core.api.Assertions;
import org.junit.jupiter.api.Test;

/** The way of a request that both fronts share, as a plugin sees it. */
class RequestSummaryTest {
    private static final long SECOND = Duration.ofSeconds(1).toNanos();
    private static final String TOKEN = "data: {\"choices\":[{\"text\":\"a\"}]}\n\n";

    private final ManualClock clock = new ManualClock();
    private final List<RequestSummary> summaries = new ArrayList<>();

    private Entrance start(int ranks) throws Exception {
        return start(ranks, "plugins: [{type: observer}]");
    }

    private Entrance start(int ranks, String config) throws Exception {
        RequestObserver observer = (summary, cycle) -> {
            assertThat(cycle == null).isEqualTo(summary.targets().isEmpty());
            summaries.add(summary);
        };
        Datastore datastore = Pools.of(ranks);
        Policy policy = new ConfigLoader(1 << 20, PluginType.withoutParameters("observer", () -> observer))
                .load("test", "{apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, " + config + "}")
                .policy();
        var scheduler = new Scheduler(policy, datastore, clock, new SplittableRandom(1), Telemetry.NONE);
        return TestServices.of(
                scheduler,
                datastore,
                () -> ModelRules.EMPTY,
                new Metrics(datastore, clock, "pool", LabelLimits.DEFAULT),
                clock);
    }

    private static Exchange post(Entrance pool) throws Rejection {
        Exchange exchange =
                pool.begin(new Headers(Map.of(":path", "/v1/completions", "x-llm-d-inference-fairness-id", "team")));
        exchange.body().append(ByteString.copyFromUtf8("{\"model\":\"m\",\"stream\":true,\"prompt\":\"a\"}"));
        return exchange;
    }

    private void chunkAfter(int seconds, Exchange exchange, String text) {
        clock.advance(Duration.ofSeconds(seconds));
        exchange.onResponseChunk(ByteString.copyFromUtf8(text));
    }

    @Test
    void completedRequestHasItsTimesTenantTargetAndUsageOnce() throws Exception {
        Exchange exchange = post(start(1));
        clock.advance(Duration.ofSeconds(1));
        Route route = exchange.route(true, null, false, Runnable::run).join();
        exchange.onResponseHeaders(
                new Headers(Map.of(":status", "200", "content-type", "text/event-stream")), GatewayReport.NONE);
        chunkAfter(1, exchange, ": keep-alive\n\n");
        chunkAfter(1, exchange, TOKEN);
        chunkAfter(
                4,
                exchange,
                TOKEN + "data: {\"usage\":{\"prompt_tokens\":7,\"completion_tokens\":3}}\n\ndata: [DONE]\n\n");
        exchange.onResponseEnd(true);
        exchange.close();

        assertThat(summaries).singleElement().satisfies(summary -> {
            assertThat(summary.ending()).isEqualTo(Ending.COMPLETED);
            assertThat(summary.tenant()).isEqualTo("team");
            assertThat(summary.request().model()).isEqualTo("m");
            assertThat(summary.pickedAt() - summary.arrivedAt()).isEqualTo(SECOND);
            assertThat(summary.nanosToFirstToken()).isEqualTo(3.0 * SECOND);
            assertThat(summary.nanosPerToken()).isEqualTo(2.0 * SECOND);
            assertThat(summary.targets())
                    .containsExactly(new Stage(
                            Stage.DECODE, route.placement().destinations().get(0)));
            assertThat(summary.status()).isEqualTo(200);
            assertThat(summary.usage()).isEqualTo(new Usage(7, 3, -1));
        });
    }

    @Test
    void answerThatIsNotStreamedHasNoTimePerToken() throws Exception {
        Exchange exchange = start(1).begin(new Headers(Map.of(":path", "/v1/completions")));
        exchange.body().append(ByteString.copyFromUtf8("{\"model\":\"m\",\"prompt\":\"a\"}"));
        exchange.route(true, null, false, Runnable::run).join();
        exchange.onResponseHeaders(
                new Headers(Map.of(":status", "200", "content-type", "application/json")), GatewayReport.NONE);
        chunkAfter(5, exchange, "{\"usage\":{\"prompt_tokens\":7,\"completion_tokens\":200}}");
        exchange.onResponseEnd(true);

        assertThat(summaries.get(0).usage().completionTokens()).isEqualTo(200);
        assertThat(summaries.get(0).nanosPerToken()).isNaN();
    }

    @Test
    void tenantIsTheOneThatFlowControlQueuedItUnder() throws Exception {
        Entrance pool = start(
                1,
                "featureGates: [flowControl], plugins: [{type: observer}, {type: agent-identity, parameters: {additionalSessionHeaders: [x-mine]}}]");
        try (Exchange exchange = pool.begin(new Headers(Map.of(":path", "/v1/completions", "x-mine", "agent-7")))) {
            exchange.route(true, null, false, Runnable::run);
        }

        assertThat(summaries).extracting(RequestSummary::tenant).containsExactly("agent-7");
    }

    @Test
    void refusedAndAbandonedRequestsSayHowTheyEnded() throws Exception {
        Exchange refused = post(start(0));
        var route = refused.route(true, null, false, Runnable::run);
        refused.onRejected(Assertions.catchThrowableOfType(Rejection.class, () -> Rejection.valueOf(route)));
        try (Exchange abandoned = post(start(1))) {
            abandoned.route(true, null, false, Runnable::run).join();
        }

        assertThat(summaries).extracting(RequestSummary::ending).containsExactly(Ending.REFUSED, Ending.CUT_SHORT);
        assertThat(summaries).extracting(RequestSummary::status).containsExactly(503L, 0L);
        assertThat(summaries).allMatch(summary -> summary.firstTokenAt() == RequestSummary.NEVER);
    }

    @Test
    void faultOnTheWayToThePickReachesTheFrontWithItsOwnCause() throws Exception {
        try (Exchange exchange = post(start(1))) {
            var route = exchange.route(
                    true,
                    endpoint -> {
                        throw new IllegalStateException("the real cause");
                    },
                    false,
                    Runnable::run);

            assertThatThrownBy(() -> Rejection.valueOf(route))
                    .isInstanceOf(IllegalStateException.class)
                    .hasMessage("the real cause");
        }
    }
}
