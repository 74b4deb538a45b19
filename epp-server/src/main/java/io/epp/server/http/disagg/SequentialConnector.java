package io.epp.server.http.disagg;

import static com.google.protobuf.ByteString.copyFromUtf8;

import com.google.common.collect.ImmutableMap;
import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.datastore.Health.Outcome;
import io.epp.scheduling.api.Usage;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.Dialect;
import io.epp.server.body.request.JsonObject;
import io.epp.server.body.response.UsageReader;
import io.epp.server.http.ProxyEvent;
import io.epp.server.http.Target;
import io.epp.server.http.WholeAnswer;
import io.epp.server.request.Blame;
import io.epp.server.request.Rejection;
import io.epp.server.request.Rejection.Reason;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.NullNode;

/** A connector of vLLM: prefill runs first, for one token, and then decode. If prefill is down, decode runs alone. */
public abstract class SequentialConnector extends Connector {
    /** As it came, in one array, and outlined. */
    private static final int COPIES_OF_AN_ANSWER = 3;

    private static final String SAMPLING = "sampling_params";
    private static final ByteString ONE = copyFromUtf8("1");
    private static final ByteString FALSE = copyFromUtf8("false");

    /** Each would make the prefill leg invalid, or its answer something other than one small object. */
    private static final Set<String> NOT_FOR_PREFILL =
            Set.of("min_tokens", "stream_options", "background", "return_token_ids");

    private static final Map<String, Object> ASK_FOR_BLOCKS = ImmutableMap.of(
            "do_remote_decode",
            true,
            "do_remote_prefill",
            false,
            "remote_engine_id",
            NullNode.instance,
            "remote_block_ids",
            NullNode.instance,
            "remote_host",
            NullNode.instance,
            "remote_port",
            NullNode.instance);

    SequentialConnector() {}

    /** Whether prefill is asked to hold its blocks, and names them in its answer. */
    abstract boolean namesBlocks();

    /** Whether this field of the client's must be left out of the prefill leg, besides those that always are. */
    abstract Predicate<String> unfitForPrefill(JsonObject body, Api api);

    @Override
    public Dialect dialect() {
        return Dialect.VLLM;
    }

    @Override
    void runLegs(Forwarding forwarding, Target prefill, Api api, JsonObject body) {
        String transferId = UUID.randomUUID().toString();
        Map<String, Object> ask = new LinkedHashMap<>(askOfPrefill(transferId));
        ask.putAll(forwarding.pull());
        forwarding.withBody(
                () -> prefillBody(body, api, ask),
                leg -> forwarding.sendPrefill(prefill, leg, new Prefill(forwarding, prefill, transferId)));
    }

    /** The hand-over's parameters for the prefill leg; none to send no such field. */
    Map<String, Object> askOfPrefill(String transferId) {
        return namesBlocks() ? ASK_FOR_BLOCKS : Map.of();
    }

    /** Those for the decode leg; null if there are none. */
    @Nullable
    JsonObject tellDecode(JsonObject answer, Target prefill, String transferId, Forwarder forwarder) throws Rejection {
        return namesBlocks() ? answer.object(LegBodies.TRANSFER) : null;
    }

    @Override
    @Nullable
    ByteString asPrefillLeg(JsonObject body, Api api, String ownIp) {
        JsonObject transfer = body.object(LegBodies.TRANSFER);
        return transfer != null && transfer.isTrue("do_remote_decode")
                ? LegBodies.withOnly(body, Map.of(LegBodies.TRANSFER, LegBodies.jsonOf(ASK_FOR_BLOCKS)))
                : null;
    }

    /** The request, limited to one token. */
    ByteString prefillBody(JsonObject clients, Api api, Map<String, Object> ask) {
        JsonObject original = LegBodies.withoutSteering(clients);
        Map<String, ByteString> set = new HashMap<>();
        set.put("stream", FALSE);
        switch (api) {
            case RESPONSES -> {
                set.put("max_output_tokens", ONE);
                // Nobody will ask for this answer again, and an engine keeps stored ones for good.
                set.put("store", FALSE);
            }
            case VLLM_GENERATE -> {
                JsonObject sampling = original.object(SAMPLING);
                set.put(
                        SAMPLING,
                        sampling == null
                                ? copyFromUtf8("{\"max_tokens\":1}")
                                : sampling.edited(NOT_FOR_PREFILL::contains, Map.of("max_tokens", ONE)));
            }
            default -> {
                set.put("max_tokens", ONE);
                if (api == Api.CHAT_COMPLETIONS || original.has("max_completion_tokens"::equals)) {
                    set.put("max_completion_tokens", ONE);
                }
            }
        }
        if (!ask.isEmpty()) {
            set.put(LegBodies.TRANSFER, LegBodies.jsonOf(ask));
        }
        return original.edited(
                unfitForPrefill(original, api).or(LegBodies::isConnectorField).or(NOT_FOR_PREFILL::contains), set);
    }

    private final class Prefill extends WholeAnswer {
        private final Forwarding forwarding;
        private final Address address;

        private final Target target;
        private final String transferId;

        Prefill(Forwarding forwarding, Target target, String transferId) {
            super(forwarding.reply(), COPIES_OF_AN_ANSWER);
            this.forwarding = forwarding;
            this.target = target;
            this.transferId = transferId;
            address = target.address();
        }

        @Override
        public void onEnd() throws Rejection {
            Outcome refusal = Blame.ofStatus(status);
            if (isTooLarge) {
                fail(Outcome.SERVER_ERROR, "its answer is larger than " + MAX_BYTES + " bytes");
            } else if (succeeded()) {
                handOver();
                drop();
            } else if (refusal == null && status / 100 == 4) {
                forwarding.onPrefillEnded(null, true);
                forwarding.relayPrefill(this);
            } else {
                fail(refusal, "it answered " + status);
            }
        }

        private void handOver() throws Rejection {
            JsonObject answer;
            try {
                answer = forwarding
                        .forwarder()
                        .objectOf(
                                body().toByteArray(),
                                Reason.BAD_GATEWAY,
                                "the prefill engine's answer is not a JSON object");
            } catch (Rejection notJson) {
                forwarding.report(ProxyEvent.PREFILL_FAILED, "prefill at " + address + " answered with no JSON object");
                forwarding.onPrefillEnded(Outcome.SERVER_ERROR, true);
                if (forwarding.retried(address, Outcome.SERVER_ERROR)) {
                    return;
                }
                throw notJson;
            }
            forwarding.onPrefillEnded(Outcome.ANSWERED, false);
            JsonObject transfer = tellDecode(answer, target, transferId, forwarding.forwarder());
            if (namesBlocks() && transfer == null) {
                forwarding.report(
                        ProxyEvent.NO_TRANSFER,
                        "prefill at " + address + " gave no kv_transfer_params, so decode computes the prompt again; "
                                + "check the engine's --kv-transfer-config, and --kv-connector");
                forwarding.decodeAfterPrefill(null, Relay.NO_FIGURE);
                return;
            }
            UsageReader reader = UsageReader.of("application/json", "", false);
            reader.accept(body());
            Usage usage = reader.finish();
            forwarding.decodeAfterPrefill(transfer, usage == null ? 0 : Math.max(0, usage.cachedTokens()));
        }

        @Override
        public void onFailure(boolean reached, String cause) throws Rejection {
            fail(forwarding.outcomeOf(address, reached, cause), cause);
        }

        /** Another prefill engine is tried only if this one did no work. */
        private void fail(@Nullable Outcome outcome, String cause) throws Rejection {
            forwarding.report(ProxyEvent.PREFILL_FAILED, "prefill at " + address + " failed: " + cause);
            forwarding.onPrefillEnded(outcome, false);
            if ((outcome != Outcome.UNREACHABLE && outcome != Outcome.BUSY) || !forwarding.retried(address, outcome)) {
                forwarding.decodeAlone();
            }
        }
    }
}
