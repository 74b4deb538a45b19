package io.epp.sim.calibration;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.scrape.FirstRank;
import java.net.ConnectException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.random.RandomGenerator;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** The first rank of an engine that speaks OpenAI's completions API. All calls share one time limit. For one thread. */
public final class LiveEngine {
    /** In every common vocabulary, these ids are ordinary tokens. */
    private static final int FIRST_TOKEN_ID = 1000;

    private static final int LAST_TOKEN_ID = 9999;

    private final HttpClient http = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .build();
    private final Address address;
    private final String apiKey;
    private final RandomGenerator random;
    private final long deadline;
    private final JsonNode model;

    /**
     * Asks the engine for its model.
     *
     * @param apiKey empty for none
     * @param random makes the prompts, so a seed that was used before would find them cached
     */
    public LiveEngine(Address address, String apiKey, Duration timeLimit, RandomGenerator random)
            throws CalibrationException, InterruptedException {
        this.address = address;
        this.apiKey = apiKey;
        this.random = random;
        deadline = Clock.SYSTEM.nanos() + timeLimit.toNanos();
        model = firstModel(get("/v1/models"));
    }

    public String modelName() {
        return model.path("id").stringValue();
    }

    /** The longest prompt plus answer, if the model list tells. */
    public int maxModelTokens(int otherwise) {
        return model.path("max_model_len").intValue(otherwise);
    }

    /** Unknown if the engine has no metrics page. */
    public EngineMetrics metrics() throws CalibrationException, InterruptedException {
        return FirstRank.of(get("/metrics").body());
    }

    Batch.Times time(Batch batch) throws CalibrationException, TimeoutException, InterruptedException {
        ObjectNode body = JsonMapper.shared()
                .createObjectNode()
                .put("model", modelName())
                .put("max_tokens", Batch.OUTPUT_TOKENS)
                .put("ignore_eos", true)
                .put("temperature", 0)
                .put("stream", true);
        body.putObject("stream_options").put("include_usage", true);
        ArrayNode prompts = body.putArray("prompt");
        for (int i = 0; i < batch.prompts(); i++) {
            ArrayNode ids = prompts.addArray();
            random.ints(batch.promptTokens(), FIRST_TOKEN_ID, LAST_TOKEN_ID + 1).forEach(ids::add);
        }
        HttpRequest request = request("/v1/completions")
                .header("content-type", "application/json")
                .header("x-data-parallel-rank", "0")
                .POST(HttpRequest.BodyPublishers.ofString(body.toString()))
                .build();
        var stream = new BatchStream(batch);
        return stream.times(
                send(request, BodyHandlers.fromLineSubscriber(stream)).statusCode());
    }

    private JsonNode firstModel(HttpResponse<byte[]> response) throws CalibrationException {
        String call = "GET " + response.uri();
        if (response.statusCode() != 200) {
            throw new CalibrationException(call + " answered " + response.statusCode()
                    + (response.statusCode() == 401 ? "; put the engine's key in $VLLM_API_KEY" : ""));
        }
        try {
            return JsonMapper.shared()
                    .readTree(response.body())
                    .path("data")
                    .valueStream()
                    .filter(listed -> listed.path("id").isString() && !listed.hasNonNull("parent"))
                    .findFirst()
                    .orElseThrow(() -> new CalibrationException(call + " lists no model"));
        } catch (JacksonException e) {
            throw new CalibrationException(call + " did not answer with JSON");
        }
    }

    private HttpResponse<byte[]> get(String path) throws CalibrationException, InterruptedException {
        try {
            return send(request(path).build(), BodyHandlers.ofByteArray());
        } catch (TimeoutException e) {
            throw new CalibrationException(address + " did not answer GET " + path + " within the time limit");
        }
    }

    private HttpRequest.Builder request(String path) {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create("http://" + address + path));
        return apiKey.isEmpty() ? request : request.header("authorization", "Bearer " + apiKey);
    }

    private <T> HttpResponse<T> send(HttpRequest request, HttpResponse.BodyHandler<T> handler)
            throws CalibrationException, TimeoutException, InterruptedException {
        Future<HttpResponse<T>> response = http.sendAsync(request, handler);
        try {
            return response.get(deadline - Clock.SYSTEM.nanos(), TimeUnit.NANOSECONDS);
        } catch (ExecutionException e) {
            throw new CalibrationException(
                    e.getCause() instanceof ConnectException
                            ? "cannot connect to " + address
                            : request.method() + " " + request.uri() + " failed: " + e.getCause());
        } finally {
            // This closes the connection of an unfinished call, so that the engine drops its work.
            response.cancel(true);
        }
    }
}
