package io.epp.kvevents.precise;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.TierWeights;
import io.epp.kvevents.TokenChain;
import io.epp.kvevents.precise.PreciseIndex.Coverage;
import io.epp.kvevents.wire.DamagedPayloadException;
import io.epp.kvevents.wire.EventBatch;
import io.epp.kvevents.wire.EventDecoder;
import io.epp.testing.Captures;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Events from vLLM 0.32, with blocks of 32 tokens. A prompt is read from the engine's own decoding of them. */
class RealCapturesTest extends IndexFixture {
    private final List<EventBatch> batches = new ArrayList<>();
    private final List<int[]> tokens = new ArrayList<>();

    private void read(String name) throws DamagedPayloadException {
        for (String line : Captures.text(name).lines().toList()) {
            JsonNode message = JsonMapper.shared().readTree(line);
            EventBatch batch = EventDecoder.decode(
                    Base64.getDecoder().decode(message.at("/frames_b64/2").stringValue()));
            assertThat(batch.unknownFields()).isZero();
            assertThat(batch.events()).hasSize(message.at("/decoded/1").size());
            batches.add(batch);
            tokens.add(message.findValue("token_ids")
                    .valueStream()
                    .mapToInt(JsonNode::intValue)
                    .toArray());
        }
    }

    private void apply(int... lines) {
        IntStream.of(lines)
                .forEach(line -> index.apply(rank, "", batches.get(line).events()));
    }

    private int cachedTokens(String model, String salt, int[] prompt) {
        return TokenChain.STRIDE
                * index.lookup(model, false, salt, TokenChain.keysOf(prompt), TierWeights.DEFAULT)
                        .run(rank);
    }

    @Test
    void storesASaltEvictionsAndAClear() throws Exception {
        read("kv-events-base.jsonl");
        apply(0, 1);
        assertThat(cachedTokens(MODEL, "", tokens.get(0))).isEqualTo(480);
        assertThat(cachedTokens(MODEL, "tenant-a-0123456789", tokens.get(1))).isEqualTo(32);
        assertThat(cachedTokens(MODEL, "tenant-b", tokens.get(1))).isZero();

        apply(2, 3);
        assertThat(cachedTokens(MODEL, "", tokens.get(0))).isEqualTo(416);

        apply(4, 5);
        assertThat(cachedTokens(MODEL, "", tokens.get(5))).isEqualTo(480);
        assertThat(index.size()).isEqualTo(15);
    }

    @Test
    void adaptersAndASaltedAdapterShareNothing() throws Exception {
        read("kv-events-lora-salt.jsonl");
        int[] prompt = tokens.get(0);
        String salt = "s".repeat(20);
        apply(1);
        assertThat(List.of(MODEL, "lora1"))
                .map(model -> cachedTokens(model, "", prompt))
                .containsExactly(0, 384);
        assertThat(cachedTokens("lora1", salt, prompt)).isZero();

        apply(0, 2, 3);

        assertThat(List.of(MODEL, "lora2"))
                .map(model -> cachedTokens(model, "", prompt))
                .containsOnly(384);
        assertThat(List.of("lora1", "lora2"))
                .map(model -> cachedTokens(model, salt, prompt))
                .containsExactly(384, 0);
    }

    @Test
    void secondRankAndItsFollowUpTurn() throws Exception {
        read("kv-events-dp-rank1.jsonl");

        apply(0, 1);

        int[] both = tokens.stream().flatMapToInt(Arrays::stream).toArray();
        assertThat(batches).map(EventBatch::rank).containsOnly(1);
        assertThat(cachedTokens(MODEL, "", both)).isEqualTo(448);
        assertThat(lookup(both).coverage(rank)).isEqualTo(Coverage.COMPLETE);
    }
}
