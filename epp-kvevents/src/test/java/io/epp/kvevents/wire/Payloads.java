package io.epp.kvevents.wire;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.msgpack.core.MessageBufferPacker;
import org.msgpack.core.MessagePack;

/** Payloads for tests: those that msgspec wrote, and any other from plain Java values. */
public final class Payloads {
    /** Bytes that are written as they are. */
    public record Raw(int... bytes) {}

    private static final Path DIRECTORY =
            Path.of(System.getProperty("epp.root"), "epp-kvevents/src/test/resources/payloads");

    private Payloads() {}

    static List<String> names() throws IOException {
        try (Stream<Path> files = Files.list(DIRECTORY)) {
            return files.map(file -> file.getFileName().toString())
                    .filter(name -> name.endsWith(".msgpack"))
                    .map(name -> name.substring(0, name.lastIndexOf('.')))
                    .sorted()
                    .toList();
        }
    }

    public static byte[] fixture(String name) throws IOException {
        return Files.readAllBytes(DIRECTORY.resolve(name + ".msgpack"));
    }

    static String meaning(String name) throws IOException {
        return Files.readString(DIRECTORY.resolve(name + ".json"));
    }

    public static byte[] pack(Object value) {
        try (MessageBufferPacker out = MessagePack.newDefaultBufferPacker()) {
            pack(value, out);
            return out.toByteArray();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static void pack(Object value, MessageBufferPacker out) throws IOException {
        if (value == null) {
            out.packNil();
        } else if (value instanceof String text) {
            out.packString(text);
        } else if (value instanceof Double number) {
            out.packDouble(number);
        } else if (value instanceof Number number) {
            out.packBigInteger(new BigInteger(number.toString()));
        } else if (value instanceof byte[] bytes) {
            out.packBinaryHeader(bytes.length).writePayload(bytes);
        } else if (value instanceof Raw raw) {
            for (int each : raw.bytes()) {
                out.writePayload(new byte[] {(byte) each});
            }
        } else if (value instanceof List<?> list) {
            out.packArrayHeader(list.size());
            for (Object each : list) {
                pack(each, out);
            }
        } else {
            Map<?, ?> map = (Map<?, ?>) value;
            out.packMapHeader(map.size());
            for (Map.Entry<?, ?> entry : map.entrySet()) {
                pack(entry.getKey(), out);
                pack(entry.getValue(), out);
            }
        }
    }
}
