package io.epp.server.body.request;

import com.google.protobuf.ByteString;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Finds the parts of a chat's messages that an encoder works on. */
public final class MediaParts {
    private static final List<Key> KINDS = List.of(Key.IMAGE_URL, Key.AUDIO_URL, Key.VIDEO_URL, Key.INPUT_AUDIO);

    private MediaParts() {}

    /** The first parts, as they were written, with each URL only once. They share the body's array. */
    public static List<ByteString> of(JsonObject chat, int atMost) {
        Map<ByteString, ByteString> byUrl = new LinkedHashMap<>();
        chat.fields()
                .get(Key.MESSAGES)
                .elements()
                .flatMap(message -> message.member(Key.CONTENT).elements())
                .takeWhile(part -> byUrl.size() < atMost)
                .forEach(part -> KINDS.stream()
                        .map(part::member)
                        .filter(JsonValue::isPresent)
                        .findFirst()
                        .ifPresent(medium -> byUrl.putIfAbsent(
                                (medium.member(Key.URL).isPresent() ? medium.member(Key.URL) : medium).bytes(),
                                part.bytes())));
        return List.copyOf(byUrl.values());
    }
}
