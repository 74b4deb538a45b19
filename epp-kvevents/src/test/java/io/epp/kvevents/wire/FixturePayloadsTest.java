package io.epp.kvevents.wire;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.ExtraKey;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Each payload's meaning is in the JSON file beside it; {@code generate.py} writes both with msgspec. */
class FixturePayloadsTest {
    private static final JsonMapper JSON = new JsonMapper();

    static List<String> wellFormed() throws Exception {
        return Payloads.names().stream()
                .filter(name -> !name.contains("malformed"))
                .toList();
    }

    @ParameterizedTest
    @MethodSource("wellFormed")
    void givesItsMeaning(String name) throws Exception {
        JsonNode expected = JSON.readTree(Payloads.meaning(name));

        EventBatch batch = EventDecoder.decode(Payloads.fixture(name));

        JsonNode timestamp = expected.get("timestamp");
        assertThat(batch.timestamp()).isEqualTo(timestamp.isNull() ? null : timestamp.doubleValue());
        assertThat(asJson(batch.rank())).isEqualTo(expected.get("data_parallel_rank"));
        assertThat(batch.unknownTypes()).hasSize(expected.get("unknown_events").intValue());
        assertThat(asJson(batch.events().stream()
                        .map(FixturePayloadsTest::describe)
                        .toList()))
                .isEqualTo(expected.get("events"));
        assertThat(batch.unknownFields()).isEqualTo(Map.of("14", 3, "15", 1).getOrDefault(name.substring(0, 2), 0));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        21-malformed-truncated  | ends inside a value
        22-malformed-field-type | token_ids: expected array, got string
        23-malformed-no-type    | an event has no type
        24-malformed-length     | block_hashes declares a length of 2147483647
        """)
    void isRejectedWithItsCause(String name, String cause) {
        assertThatThrownBy(() -> EventDecoder.decode(Payloads.fixture(name)))
                .isInstanceOf(DamagedPayloadException.class)
                .hasMessageContaining(cause);
    }

    private static JsonNode asJson(Object value) {
        return JSON.readTree(JSON.writeValueAsString(value));
    }

    private static Map<String, Object> describe(KvEvent event) {
        if (event instanceof KvEvent.Removed removed) {
            return describe("removed", removed.hashes(), removed.place());
        }
        if (!(event instanceof KvEvent.Stored stored)) {
            return Map.of("type", "cleared");
        }
        Map<String, Object> fields = describe("stored", stored.hashes(), stored.place());
        fields.put("parent_block_hash", stored.parent() == null ? null : hex(stored.parent()));
        fields.put("token_ids", stored.tokens());
        fields.put("block_size", stored.blockSize());
        fields.put("cache_salt", stored.cacheSalt());
        fields.put("lora_id", stored.loraId());
        fields.put("lora_name", stored.loraName());
        fields.put(
                "extra_keys",
                orNull(stored.extraKeys().stream()
                        .map(keys -> orNull(
                                keys.stream().map(FixturePayloadsTest::describe).toList()))
                        .toList()));
        fields.put("kv_cache_spec_kind", stored.groupKind());
        fields.put("kv_cache_spec_sliding_window", stored.slidingWindow());
        return fields;
    }

    private static Map<String, Object> describe(String type, long[] hashes, KvEvent.Place place) {
        Map<String, Object> fields = new HashMap<>();
        fields.put("type", type);
        fields.put(
                "block_hashes",
                Arrays.stream(hashes).mapToObj(FixturePayloadsTest::hex).toList());
        fields.put("medium", place.medium());
        fields.put("group_idx", place.group());
        fields.put("locality", place.locality());
        return fields;
    }

    private static Object describe(ExtraKey key) {
        if (key instanceof ExtraKey.Media media) {
            return List.of(media.id(), media.offset());
        }
        return key instanceof ExtraKey.Text text ? text.value() : Map.of("hex", ((ExtraKey.Opaque) key).hex());
    }

    private static Object orNull(List<?> list) {
        return list.isEmpty() ? null : list;
    }

    private static String hex(long hash) {
        return HexFormat.of().toHexDigits(hash);
    }
}
