package io.epp.sim.events;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.ExtraKey;
import io.epp.kvevents.KvEvent.Place;
import io.epp.testing.RealParts;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class EventEncoderTest {
    private static final Path PAYLOADS = RealParts.repository().resolve("epp-kvevents/src/test/resources/payloads");

    /** Each fixture is a payload that msgspec wrote from vLLM's structs, and its meaning. */
    @ParameterizedTest
    @CsvSource({
        "04-array-trailing-nils, ARRAY",
        "06-map-reported-v0.26, MAP",
        "07-map-extra-keys, MAP",
        "08-map-hybrid-groups, MAP",
        "09-map-offload-cpu, MAP"
    })
    void writesTheSameBytesAsMsgspec(String name, EventEncoding encoding) throws Exception {
        JsonNode batch = JsonMapper.shared().readTree(PAYLOADS.resolve(name + ".json"));
        List<KvEvent> events =
                batch.path("events").valueStream().map(EventEncoderTest::event).toList();

        assertThat(EventEncoder.encode(batch.path("timestamp").doubleValue(), events, 0, encoding))
                .isEqualTo(Files.readAllBytes(PAYLOADS.resolve(name + ".msgpack")));
    }

    private static KvEvent event(JsonNode json) {
        long[] hashes = json.path("block_hashes")
                .valueStream()
                .mapToLong(hex -> Long.parseUnsignedLong(hex.stringValue(), 16))
                .toArray();
        var place = new Place(
                json.path("medium").stringValue(),
                json.hasNonNull("group_idx") ? json.path("group_idx").intValue() : null,
                null);
        if (json.path("type").stringValue().equals("removed")) {
            return new KvEvent.Removed(hashes, place);
        }
        JsonNode window = json.path("kv_cache_spec_sliding_window");
        return new KvEvent.Stored(
                hashes,
                null,
                json.path("token_ids")
                        .valueStream()
                        .mapToInt(JsonNode::intValue)
                        .toArray(),
                json.path("block_size").intValue(),
                json.hasNonNull("lora_id") ? json.path("lora_id").longValue() : null,
                json.path("lora_name").stringValue(null),
                null,
                json.path("extra_keys")
                        .valueStream()
                        .map(keys ->
                                keys.valueStream().map(EventEncoderTest::key).toList())
                        .toList(),
                place,
                json.path("kv_cache_spec_kind").stringValue(null),
                window.isNull() ? null : window.intValue());
    }

    private static ExtraKey key(JsonNode json) {
        if (json.isArray()) {
            return new ExtraKey.Media(json.path(0).stringValue(), json.path(1).intValue());
        }
        return json.isString()
                ? new ExtraKey.Text(json.stringValue())
                : new ExtraKey.Opaque(json.path("hex").stringValue());
    }
}
