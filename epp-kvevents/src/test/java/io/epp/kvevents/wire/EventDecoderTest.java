package io.epp.kvevents.wire;

import static io.epp.kvevents.wire.Payloads.pack;
import static java.util.Arrays.asList;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import com.sun.management.ThreadMXBean;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.ExtraKey;
import io.epp.kvevents.wire.Payloads.Raw;
import java.lang.management.ManagementFactory;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class EventDecoderTest {
    private static final Raw HUGE_ARRAY = new Raw(0xdd, 0x7f, 0xff, 0xff, 0xff);

    private static Map<String, Object> store(String field, Object value) {
        Map<String, Object> event = new HashMap<>(
                Map.of("type", "BlockStored", "block_hashes", List.of(1), "token_ids", List.of(2), "block_size", 1));
        event.put("parent_block_hash", null);
        event.put(field, value);
        return event;
    }

    private static Map<String, Object> storeWithout(String field) {
        Map<String, Object> event = store(field, null);
        event.remove(field);
        return event;
    }

    static List<Arguments> damaged() {
        return List.of(
                arguments(new Raw(), "ends inside a value"),
                arguments(new Raw(0xc1), "not msgpack"),
                arguments("text", "the payload: expected array, got string"),
                arguments(List.of(1.0), "neither events nor a type"),
                arguments(Map.of("ts", 1.0), "neither events nor a type"),
                arguments(new Raw(0x92, 1, 0x90, 0), "more bytes follow"),
                arguments(List.of(1.0, List.of(), -1), "data_parallel_rank is out of range"),
                arguments(List.of(1.0, List.of(List.of())), "an event has no type"),
                arguments(List.of(1.0, List.of(List.of(7))), "an event's type: expected string"),
                arguments(List.of("BlockRemoved"), "BlockRemoved has no block_hashes"),
                arguments(storeWithout("parent_block_hash"), "BlockStored has no parent_block_hash"),
                arguments(storeWithout("token_ids"), "BlockStored has no token_ids"),
                arguments(storeWithout("block_size"), "BlockStored has no block_size"),
                arguments(store("block_size", -16), "block_size is out of range"),
                arguments(store("lora_name", 3), "lora_name: expected string, got integer"),
                arguments(store("token_ids", List.of(1L << 32)), "a token is out of range"),
                arguments(
                        store("token_ids", List.of(new BigInteger("18446744073709551615"))), "a token is out of range"),
                arguments(store("token_ids", List.of(List.of(1, 2, 3))), "does not have two members"),
                arguments(store("token_ids", HUGE_ARRAY), "declares a length of 2147483647"),
                arguments(store("future", List.of(HUGE_ARRAY, HUGE_ARRAY)), "declares a length of 2147483647"),
                arguments(store("medium", new Raw(0xdb, 0xff, 0xff, 0xff, 0xff)), "declares a length of 4294967295"));
    }

    @ParameterizedTest(name = "{1}")
    @MethodSource("damaged")
    void namesTheDamage(Object payload, String cause) {
        assertThatThrownBy(() -> EventDecoder.decode(pack(payload)))
                .isInstanceOf(DamagedPayloadException.class)
                .hasMessageContaining(cause);
    }

    @Test
    void keysMayComeInAnyOrder() throws Exception {
        List<Map.Entry<String, Object>> entries = new ArrayList<>(
                store("extra_keys", List.of(List.of(List.of(1, 2)))).entrySet());
        Object expected = EventDecoder.decode(pack(store("extra_keys", List.of(List.of(List.of(1, 2))))));
        var random = new Random(1);
        for (int round = 0; round < 50; round++) {
            Collections.shuffle(entries, random);
            Map<String, Object> event = new LinkedHashMap<>();
            entries.forEach(entry -> event.put(entry.getKey(), entry.getValue()));

            assertThat(EventDecoder.decode(pack(asList(null, List.of(event)))))
                    .usingRecursiveComparison()
                    .ignoringFields("bytes")
                    .isEqualTo(expected);
        }
    }

    @Test
    void extraKeysOfOtherShapesAreKeptAsTheirEncoding() throws Exception {
        List<Object> keys = List.of(7, List.of("a", "b"), List.of("a", 1), "s");

        EventBatch batch = EventDecoder.decode(pack(store("extra_keys", List.of(keys))));

        assertThat(((KvEvent.Stored) batch.events().get(0)).extraKeys())
                .containsExactly(List.of(
                        new ExtraKey.Opaque("07"),
                        new ExtraKey.Opaque("92a161a162"),
                        new ExtraKey.Media("a", 1),
                        new ExtraKey.Text("s")));
    }

    @Test
    void unknownFieldOfAnyDepthIsSkipped() throws Exception {
        int[] nested = new int[1_000_000];
        Arrays.fill(nested, 0, nested.length - 1, 0x91);

        EventBatch batch = EventDecoder.decode(pack(store("future", new Raw(nested))));

        assertThat(batch.events()).hasSize(1);
        assertThat(batch.unknownFields()).isEqualTo(1);
    }

    @Test
    void payloadThatWouldSwellIsRejected() {
        int events = 2_000_000;
        ByteBuffer payload = ByteBuffer.allocate(7 + 2 * events);
        payload.put((byte) 0x92).put((byte) 0).put((byte) 0xdd).putInt(events);
        while (payload.hasRemaining()) {
            payload.put((byte) 0x91).put((byte) 0xa0);
        }

        assertThatThrownBy(() -> EventDecoder.decode(payload.array()))
                .hasMessageContaining("more than 134217728 bytes");
    }

    @Test
    void everyTruncationIsRejected() throws Exception {
        for (String name : FixturePayloadsTest.wellFormed()) {
            byte[] whole = Payloads.fixture(name);
            for (int length = 0; length < whole.length; length++) {
                assertThat(DecoderFuzzTarget.isAccepted(Arrays.copyOf(whole, length)))
                        .as("%s cut to %d", name, length)
                        .isFalse();
            }
        }
    }

    @Test
    void mutatedPayloadsAreReadOrRejectedInLittleMemory() throws Exception {
        var threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        var random = new Random(20260);
        int accepted = 0;
        int rejected = 0;
        for (String name : Payloads.names()) {
            byte[] original = Payloads.fixture(name);
            DecoderFuzzTarget.isAccepted(original); // Loading classes allocates too.
            for (int round = 0; round < 2000; round++) {
                byte[] mutated = mutate(original, random);
                long before = threads.getCurrentThreadAllocatedBytes();
                if (DecoderFuzzTarget.isAccepted(mutated)) {
                    accepted++;
                } else {
                    rejected++;
                }
                assertThat(threads.getCurrentThreadAllocatedBytes() - before).isLessThan(2 << 20);
            }
        }
        assertThat(List.of(accepted, rejected)).allMatch(count -> count > 1000);
    }

    private static byte[] mutate(byte[] original, Random random) {
        byte[] bytes = original.clone();
        for (int left = 1 + random.nextInt(3); left > 0; left--) {
            int at = random.nextInt(bytes.length);
            int from = random.nextInt(bytes.length);
            switch (random.nextInt(4)) {
                case 0 -> bytes[at] ^= (byte) (1 << random.nextInt(8));
                case 1 -> bytes[at] = (byte) random.nextInt();
                case 2 -> bytes[at] = (byte) (0xc0 + random.nextInt(0x20)); // The formats that declare a length.
                default ->
                    System.arraycopy(original, from, bytes, at, random.nextInt(bytes.length - Math.max(at, from)));
            }
        }
        return bytes;
    }
}
