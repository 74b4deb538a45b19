package io.epp.server.kvevents;

import io.epp.kvevents.zmq.AdvertisedPorts;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.TokenStreamFactory;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.BooleanNode;

/** What vLLM's {@code GET /kv_event_sources} says of each data-parallel rank behind a port. */
record EventSourcesReply(Map<Integer, AdvertisedPorts> byRank) {
    static final EventSourcesReply NONE = new EventSourcesReply(Map.of());

    private static final Pattern TCP = Pattern.compile("tcp://([\\w.*:\\[\\]-]{1,255}):(\\d{1,5})");
    private static final int MAX_PORT = 65_535;

    /** A tree takes many times its text. This is enough for 1,024 ranks. */
    private static final JsonMapper JSON = new JsonMapper(JsonFactory.builder()
            .disable(TokenStreamFactory.Feature.CANONICALIZE_PROPERTY_NAMES)
            .streamReadConstraints(
                    StreamReadConstraints.builder().maxTokenCount(24_000).build())
            .build());

    /** Whatever is not a rank with a ZeroMQ publisher is passed over, since any server may answer on that path. */
    static EventSourcesReply parse(byte[] body) {
        JsonNode ranks;
        try {
            ranks = JSON.readTree(body);
        } catch (JacksonException notJson) {
            return NONE;
        }
        Map<Integer, AdvertisedPorts> byRank = new HashMap<>();
        for (Map.Entry<String, JsonNode> rank : ranks.properties()) {
            JsonNode config = rank.getValue();
            if (rank.getKey().matches("\\d{1,9}")
                    && !textOf(config, "endpoint").isEmpty()
                    && !config.path("enable_kv_cache_events").equals(BooleanNode.FALSE)
                    && List.of("zmq", "").contains(textOf(config, "publisher"))) {
                Matcher events = TCP.matcher(textOf(config, "endpoint"));
                Matcher replay = TCP.matcher(textOf(config, "replay_endpoint"));
                byRank.put(
                        Integer.valueOf(rank.getKey()),
                        new AdvertisedPorts(events.matches() ? events.group(1) : "", portOf(events), portOf(replay)));
            }
        }
        return new EventSourcesReply(Map.copyOf(byRank));
    }

    /** For an endpoint whose metrics have shown those ranks; null unless one publisher is surely its own. */
    @Nullable
    AdvertisedPorts of(Set<Integer> ranks) {
        if (ranks.isEmpty()) {
            return byRank.size() == 1 ? byRank.values().iterator().next() : null;
        }
        return ranks.size() == 1 ? byRank.get(ranks.iterator().next()) : null;
    }

    private static String textOf(JsonNode config, String field) {
        return config.path(field).isString() ? config.path(field).stringValue() : "";
    }

    private static int portOf(Matcher endpoint) {
        int port = endpoint.matches() ? Integer.parseInt(endpoint.group(2)) : 0;
        return port <= MAX_PORT ? port : 0;
    }
}
