package io.epp.sim.pod;

import io.epp.datastore.Address;
import io.epp.scheduling.api.Prompt;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * As in vLLM, the prefill leg names the blocks of one sequence, and the decode leg reads those for each of its own
 * sequences without checking whose they are. A block's id is 63 bits of its hash, so the simulator can tell when an id
 * was rounded on the way or belongs to another prompt.
 */
final class NixlConnector extends KvConnector {
    private static final String PARAMS = "kv_transfer_params";
    /** vLLM's default. Nothing listens there. */
    private static final int SIDE_CHANNEL_PORT = 5600;
    /** A decode pod in another process cannot release a sequence, so the oldest are forgotten. */
    private static final int MAX_HELD = 10_000;

    private final Set<String> held = new LinkedHashSet<>();

    @Override
    public synchronized int heldSequences() {
        return held.size();
    }

    @Override
    Leg legOf(GenerationRequest request, JsonNode body, Address endpoint) throws ApiError {
        JsonNode params = body.path(PARAMS);
        if (body.hasNonNull(PARAMS) && !params.isObject()) {
            throw ApiError.badRequest(PARAMS, PARAMS + " must be an object.");
        }
        if (JsonBody.flag(params, "do_remote_decode", false)) {
            return new Prefill(request.prompts().get(0).blocks(), endpoint);
        }
        boolean namesBlocks = Stream.of(
                        "remote_block_ids", "remote_engine_id", "remote_request_id", "remote_host", "remote_port")
                .allMatch(params::hasNonNull);
        return JsonBody.flag(params, "do_remote_prefill", false) && namesBlocks ? new Decode(params) : new Leg() {};
    }

    private synchronized void hold(String requestId) {
        held.add(requestId);
        if (held.size() > MAX_HELD) {
            held.remove(held.iterator().next());
        }
    }

    private synchronized void release(String requestId) {
        held.remove(requestId);
    }

    private static long idOf(Prompt.Sequence prompt, int block) {
        return prompt.hash(block) >>> 1;
    }

    private final class Prefill implements Leg {
        private final String requestId = UUID.randomUUID().toString();
        private final Prompt.Sequence firstPrompt;
        private final Address endpoint;
        private int sequences;

        Prefill(Prompt.Sequence firstPrompt, Address endpoint) {
            this.firstPrompt = firstPrompt;
            this.endpoint = endpoint;
        }

        @Override
        public void onPrefilled(Prompt.Sequence prompt) {
            hold(sequences++ + "_" + requestId);
        }

        @Override
        public JsonNode transferParams(int cachedTokens) {
            ObjectNode params = JsonNodeFactory.instance
                    .objectNode()
                    .put("do_remote_prefill", true)
                    .put("do_remote_decode", false);
            ArrayNode onlyGroup = params.putArray("remote_block_ids").addArray();
            for (int block = 0; block < firstPrompt.blocks(); block++) {
                onlyGroup.add(idOf(firstPrompt, block));
            }
            return params.put("remote_engine_id", endpoint.toString())
                    .put("remote_request_id", "0_" + requestId)
                    .put("remote_host", endpoint.ip())
                    .put("remote_port", SIDE_CHANNEL_PORT)
                    .put("tp_size", 1)
                    .put("dcp_size", 1)
                    .put("pp_size", 1)
                    .put("remote_num_tokens", firstPrompt.tokens())
                    .putNull("remote_blocks_expiry_time")
                    .put("transfer_mode", "pull")
                    .put("remote_prefill_cached_tokens", cachedTokens);
        }
    }

    private final class Decode implements Leg {
        private final JsonNode params;

        Decode(JsonNode params) {
            this.params = params;
        }

        @Override
        public int receivedTokens(Prompt.Sequence prompt) {
            return prompt.tokens();
        }

        /** The blocks that the engine lacks are filled from the end of the list, whatever its length. */
        @Override
        public Transfer transfer(Prompt.Sequence prompt, int localBlocks) {
            JsonNode ids = params.at("/remote_block_ids/0");
            if (prompt.blocks() - localBlocks > ids.size()) {
                return Transfer.TOO_FEW_BLOCKS;
            }
            for (int block = localBlocks; block < prompt.blocks(); block++) {
                if (ids.path(ids.size() - prompt.blocks() + block).longValue(-1) != idOf(prompt, block)) {
                    return Transfer.FOREIGN_BLOCKS;
                }
            }
            return Transfer.SOUND;
        }

        @Override
        public void onPrefilled(Prompt.Sequence prompt) {
            release(params.path("remote_request_id").stringValue(""));
        }

        @Override
        public int reportedCachedTokens(int own) {
            return params.path("remote_prefill_cached_tokens").intValue(own);
        }
    }
}
