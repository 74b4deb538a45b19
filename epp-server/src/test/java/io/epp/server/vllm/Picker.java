package io.epp.server.vllm;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.epp.server.Envoy;
import io.epp.server.HttpCaller;
import io.epp.server.Jar;
import io.epp.testing.RealParts;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** The packaged picker, with its front open and real Envoy before it. */
final class Picker implements AutoCloseable {
    enum Index {
        PRECISE,
        APPROXIMATE
    }

    enum Way {
        ENVOY,
        FRONT
    }

    /** What the picker decided for a request, beside what the engine answered. */
    record Turn(String endpoint, int predictedTokens, Answer answer) {
        void assertPredictedWithinABlock() {
            assertThat(predictedTokens)
                    .as("the predicted cached tokens of %s, of %d", answer.requestId(), answer.promptTokens())
                    .isCloseTo(answer.cachedTokens(), within(Setup.BLOCK_TOKENS));
        }
    }

    final Index index;

    private final int frontPort = RealParts.freePort();
    private final Jar jar;
    private final Envoy envoy;
    private final int metricsPort;

    /** A picker for the engines, which has their API key. */
    static Picker of(List<Engine> engines, Index index) throws Exception {
        return new Picker(PoolFile.of(engines), index, Map.of("VLLM_API_KEY", Setup.KEY));
    }

    /** Returns once every rank has been scraped and, for the precise index, has replayed its events. */
    Picker(PoolFile pool, Index index, Map<String, String> environment, String... moreFlags) throws Exception {
        this.index = index;
        List<String> flags = new ArrayList<>(Jar.onLoopback(List.of(
                pool.flag(), "--config-text=" + config(index), "--http-port=" + frontPort, "--split-engine-ranks")));
        flags.add("--preflight=warn");
        flags.addAll(List.of(moreFlags));
        if (index == Index.PRECISE) {
            flags.add("--kv-events-port=" + Engine.FIRST_EVENT_PORT);
            flags.add("--kv-events-replay-port=" + Engine.FIRST_REPLAY_PORT);
        }
        jar = Jars.start(environment, flags);
        try {
            metricsPort = jar.port("metricsPort");
            awaitRanks(pool.ranks());
            envoy = new Envoy(jar.port("grpcPort"), config -> config);
        } catch (Exception | Error e) {
            stopJar();
            throw e;
        }
    }

    /** The shipped policy, changed to split short prompts and to wait for a tokenizer on a busy machine. */
    private static String config(Index index) throws IOException {
        String file = index == Index.PRECISE ? "config/precise.yaml" : "config/default.yaml";
        String shipped = Files.readString(RealParts.repository().resolve(file));
        String config = shipped.replace("nonCachedTokens: 2048", "nonCachedTokens: 16");
        String tokens = "  - {type: token-producer, parameters: {maxWait: 5s, followUpWait: 5s}}\n";
        return index == Index.PRECISE ? config.replace("\nplugins:\n", "\nplugins:\n" + tokens) : config;
    }

    Client client(Way way) {
        return new Client(way == Way.FRONT ? frontPort : envoy.uri("/").getPort());
    }

    /** Sends a request that must succeed, and that fills at least one new block. */
    Turn send(Client client, Api api, ObjectNode body) throws Exception {
        Answer answer = awaitingEvents(() -> client.ask(api, body).succeeded());
        JsonNode decision = debug("decisions?requestId=" + answer.requestId()).get("decisions");
        assertThat(decision).as("the decisions for %s", answer.requestId()).hasSize(1);
        return new Turn(
                decision.at("/0/winner/name").asString(),
                decision.at("/0/outcome/predictedCachedTokens").asInt(),
                answer);
    }

    Turn send(Api api, ObjectNode body) throws Exception {
        return send(client(Way.ENVOY), api, body);
    }

    /** Runs a request that fills a new block, and waits until the precise index has been told of it. */
    Answer awaitingEvents(Callable<Answer> request) throws Exception {
        if (index == Index.APPROXIMATE) {
            return request.call();
        }
        long before = events("stored_events");
        Answer answer = request.call();
        eventually(() -> assertThat(events("stored_events")).as("stored events").isGreaterThan(before));
        return answer;
    }

    long events(String what) throws Exception {
        return metrics().sum("epp_kv_events_total", "what=\"" + what + "\"");
    }

    MetricsPage metrics() throws Exception {
        return MetricsPage.of(metricsPort);
    }

    /** The picker reads the engines' models in the background, and knows no alias before that. */
    void awaitModels() throws Exception {
        eventually(() -> assertThat(endpoints()).allMatch(endpoint -> endpoint.has("models")));
    }

    List<JsonNode> endpoints() throws Exception {
        return debug("endpoints").get("endpoints").valueStream().toList();
    }

    List<JsonNode> findings(String... statuses) throws Exception {
        return debug("checks")
                .get("checks")
                .valueStream()
                .filter(finding ->
                        List.of(statuses).contains(finding.get("status").asString()))
                .toList();
    }

    JsonNode debug(String route) throws Exception {
        return Json.read(new HttpCaller(metricsPort).get("/debug/" + route).body());
    }

    private void awaitRanks(int ranks) throws Exception {
        eventually(() -> {
            assertThat(endpoints())
                    .hasSize(ranks)
                    .allMatch(endpoint ->
                            endpoint.at("/signals/waiting/state").asString().equals("fresh"));
            if (index == Index.PRECISE) {
                assertThat(metrics().sum("llm_d_epp_kv_cache_events_active_subscribers"))
                        .isEqualTo(ranks);
                assertThat(events("replays_ok")).as("replays").isGreaterThanOrEqualTo(ranks);
            }
        });
    }

    private void stopJar() throws Exception {
        jar.close();
        Results.append("pickers.log", jar.err());
    }

    @Override
    public void close() throws Exception {
        try (envoy) {
            stopJar();
        }
    }
}
