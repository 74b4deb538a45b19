package io.epp.sim.pod;

import io.epp.datastore.Address;
import io.epp.scheduling.api.Prompt;
import java.util.UUID;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * A block's id is 63 bits of its hash. The decode leg takes the blocks whose ids match its own prompt, so an id that was
 * rounded on the way, or a prompt that was changed, shows as tokens that were not cached.
 */
final class NixlConnector extends KvConnector {
    private static final String PARAMS = "kv_transfer_params";
    /** vLLM's default. Nothing listens there. */
    private static final int SIDE_CHANNEL_PORT = 5600;

    @Override
    Leg legOf(GenerationRequest request, JsonNode body, Address endpoint) throws ApiError {
        JsonNode params = body.path(PARAMS);
        if (body.hasNonNull(PARAMS) && !params.isObject()) {
            throw ApiError.badRequest(PARAMS, PARAMS + " must be an object.");
        }
        if (JsonBody.flag(params, "do_remote_decode", false)) {
            // Of a batch, vLLM names the first prompt's blocks alone.
            return new Prefill(request.prompts().get(0).blocks(), endpoint);
        }
        return JsonBody.flag(params, "do_remote_prefill", false)
                ? new Decode(params.path("remote_block_ids").path(0))
                : new Leg() {};
    }

    private static long idOf(Prompt.Sequence prompt, int block) {
        return prompt.hash(block) >>> 1;
    }

    private record Prefill(Prompt.Sequence prompt, Address endpoint) implements Leg {
        @Override
        public JsonNode transferParams() {
            ObjectNode params = JsonNodeFactory.instance
                    .objectNode()
                    .put("do_remote_prefill", true)
                    .put("do_remote_decode", false);
            ArrayNode onlyGroup = params.putArray("remote_block_ids").addArray();
            for (int block = 0; block < prompt.blocks(); block++) {
                onlyGroup.add(idOf(prompt, block));
            }
            return params.put("remote_engine_id", endpoint.toString())
                    .put("remote_request_id", UUID.randomUUID().toString())
                    .put("remote_host", endpoint.ip())
                    .put("remote_port", SIDE_CHANNEL_PORT)
                    .put("tp_size", 1)
                    .put("remote_num_tokens", prompt.tokens());
        }
    }

    private record Decode(JsonNode ids) implements Leg {
        @Override
        public int receivedTokens(Prompt.Sequence prompt) {
            int blocks = 0;
            while (blocks < prompt.blocks() && ids.path(blocks).longValue(-1) == idOf(prompt, blocks)) {
                blocks++;
            }
            return blocks * Prompt.BLOCK_TOKENS;
        }
    }
}
