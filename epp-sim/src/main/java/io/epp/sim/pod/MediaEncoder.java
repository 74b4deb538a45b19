package io.epp.sim.pod;

import io.epp.datastore.Address;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.UnaryOperator;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** Counts the media that a pod encodes, and as an encoder offers their embeddings to others. Any thread may call. */
final class MediaEncoder {
    private static final String TRANSFER = "ec_transfer_params";
    private static final List<String> KINDS = List.of("image_url", "audio_url", "video_url", "input_audio");

    private final AtomicLong encoded = new AtomicLong();
    private volatile boolean offers;

    void offerEmbeddings() {
        offers = true;
    }

    long encoded() {
        return encoded.get();
    }

    /** Encodes the chat's media that no encoder has offered. Gives what turns the answer into one that offers them. */
    UnaryOperator<String> encode(JsonNode chat, Address own) {
        ObjectNode offered = JsonMapper.shared().createObjectNode();
        chat.path("messages")
                .valueStream()
                .flatMap(message -> message.path("content").valueStream())
                .flatMap(part -> KINDS.stream().filter(part::has).map(part::get))
                .map(medium -> UUID.nameUUIDFromBytes((medium.has("url") ? medium.get("url") : medium)
                                .toString()
                                .getBytes(StandardCharsets.UTF_8))
                        .toString())
                .filter(hash -> !chat.path(TRANSFER).has(hash))
                .forEach(hash ->
                        offered.putObject(hash).put("peer_host", own.ip()).put("peer_port", own.port()));
        encoded.addAndGet(offered.size());
        return !offers || offered.isEmpty()
                ? answer -> answer
                : answer -> ((ObjectNode) JsonMapper.shared().readTree(answer))
                        .set(TRANSFER, offered)
                        .toString();
    }
}
