package io.epp.testing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;

/** Metrics pages, streams, KV events and replies that were captured from real vLLM 0.32. */
public final class Captures {
    private Captures() {}

    /** Reads a file of the test resources' {@code vllm-0.32} folder, such as {@code chat.sse}. */
    public static String text(String name) {
        try (InputStream file = Captures.class.getResourceAsStream("/vllm-0.32/" + name)) {
            return new String(
                    requireNonNull(file, "there is no capture named " + name).readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
