package io.epp.server.vllm;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;

/** A response of any of the APIs, streamed or not. It is read without the product's parsers, which it has to judge. */
record Answer(String requestId, int status, String body) {
    /** These differ between two runs of one request, or depend on what was cached. */
    private static final Set<String> VARYING = Set.of(
            "id",
            "item_id",
            "call_id",
            "previous_response_id",
            "created",
            "created_at",
            "sequence_number",
            "prompt_tokens_details",
            "input_tokens",
            "input_tokens_details",
            "cache_read_input_tokens",
            "cache_creation_input_tokens");

    /** A stream sends these strings in pieces. */
    private static final Set<String> PIECES = Set.of("text", "content", "delta", "arguments", "partial_json");

    /** A prompt that was computed in two steps gives slightly different log probabilities. */
    private static final double TOLERANCE = 0.002;

    Answer succeeded() {
        assertThat(status).as(body).isEqualTo(200);
        return this;
    }

    int promptTokens() {
        JsonNode usage = usage();
        return Stream.of("prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
                .mapToInt(field -> usage.path(field).asInt(0))
                .sum();
    }

    int cachedTokens() {
        JsonNode usage = usage();
        JsonNode count = usage.has("cache_read_input_tokens")
                ? usage.get("cache_read_input_tokens")
                : usage.findValue("cached_tokens");
        assertThat(count).as("the cached tokens in %s", body).isNotNull();
        return count.asInt();
    }

    /** Compares all but the varying fields, however a stream was cut into chunks. */
    void assertSameAs(Answer expected) {
        assertThat(status).as(body).isEqualTo(expected.status);
        assertThat(content())
                .usingRecursiveComparison()
                .withEqualsForType((one, other) -> Math.abs(one - other) < TOLERANCE, Double.class)
                .isEqualTo(expected.content());
    }

    /** The values at each path of the JSON, with a stream's chunks joined. */
    private Map<String, List<Object>> content() {
        Map<String, List<Object>> values = new TreeMap<>();
        events().forEach(event -> collect(event, event.path("type").asString(""), false, values));
        values.put("prompt tokens", List.of(promptTokens()));
        values.put("ends with [DONE]", List.of(body.strip().endsWith("data: [DONE]")));
        return values;
    }

    private static void collect(JsonNode node, String path, boolean listed, Map<String, List<Object>> values) {
        if (node.isArray()) {
            node.forEach(item -> collect(item, path, true, values));
        } else if (node.isObject()) {
            // Chunks that have the same index are parts of one choice or block.
            boolean indexed = node.has("index");
            String prefix = indexed ? path + "[" + node.get("index") + "]." : path + ".";
            node.properties().stream()
                    .filter(field -> !VARYING.contains(field.getKey())
                            && !field.getValue().isNull())
                    .forEach(field -> collect(field.getValue(), prefix + field.getKey(), listed && !indexed, values));
        } else {
            List<Object> known = values.computeIfAbsent(path, absent -> new ArrayList<>());
            Object value = node.isFloatingPointNumber() ? node.asDouble() : node.asString();
            if (listed || known.isEmpty()) {
                known.add(value);
            } else if (PIECES.contains(path.substring(path.lastIndexOf('.') + 1))) {
                known.set(0, known.get(0).toString() + value);
            } else if (!known.contains(value)) {
                known.add(value);
            }
        }
    }

    private JsonNode usage() {
        return events().flatMap(event -> event.findValues("usage").stream())
                .filter(JsonNode::isObject)
                .reduce(Json.object(""), (earlier, later) -> later);
    }

    private Stream<JsonNode> events() {
        return body.startsWith("{")
                ? Stream.of(Json.read(body))
                : body.lines()
                        .filter(line -> line.startsWith("data: {"))
                        .map(line -> Json.read(line.substring("data: ".length())));
    }
}
