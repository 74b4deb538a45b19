package io.epp.server.http.disagg;

import static com.google.protobuf.ByteString.copyFromUtf8;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.datastore.Health.Outcome;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.Dialect;
import io.epp.server.body.request.JsonObject;
import io.epp.server.body.request.SplitGuard;
import io.epp.server.http.ProxyEvent;
import io.epp.server.http.Target;
import io.epp.server.http.WholeAnswer;
import io.epp.server.request.Blame;
import io.epp.server.request.Rejection;
import io.epp.server.request.Rejection.Reason;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** SGLang's legs run at once, since each waits for the other in a room on the prefill pod. */
public final class SglangConnector extends Connector {
    private final int bootstrapPort;

    /** @param bootstrapPort where the prefill pods keep their rooms */
    public SglangConnector(int bootstrapPort) {
        this.bootstrapPort = bootstrapPort;
    }

    @Override
    public String name() {
        return "SGLANG";
    }

    @Override
    public Dialect dialect() {
        return Dialect.SGLANG;
    }

    @Override
    void runLegs(Forwarding forwarding, Target prefill, Api api, JsonObject body) {
        Target aimed = aim(prefill, api);
        long room = ThreadLocalRandom.current().nextLong(Long.MAX_VALUE - SplitGuard.MAX_SGLANG_BATCH);
        forwarding.withBody(
                () -> bootstrapBody(body, api, aimed, room),
                legs -> forwarding.sendBoth(aimed, legs, new Prefill(forwarding, aimed.address())));
    }

    @Override
    @Nullable
    ByteString asPrefillLeg(JsonObject body, Api api, String ownIp) {
        int batch = SplitGuard.batchSize(body.fields(), api);
        return body.holds("bootstrap_host", forEachPrompt(batch, i -> '"' + ownIp + '"'))
                        && body.holds("bootstrap_port", forEachPrompt(batch, i -> Integer.toString(bootstrapPort)))
                ? body.bytes()
                : null;
    }

    /**
     * For both of SGLang's legs. Each prompt of a batch gets a room of its own.
     *
     * @param room the first room; adding the size of a batch to it must not overflow
     */
    ByteString bootstrapBody(JsonObject original, Api api, Target prefill, long room) {
        int batch = SplitGuard.batchSize(original.fields(), api);
        Map<String, ByteString> set = new HashMap<>(Map.of(
                "bootstrap_host",
                        copyFromUtf8(forEachPrompt(
                                batch, i -> '"' + prefill.address().ip() + '"')),
                "bootstrap_port", copyFromUtf8(forEachPrompt(batch, i -> Integer.toString(bootstrapPort))),
                "bootstrap_room", copyFromUtf8(forEachPrompt(batch, i -> Long.toString(room + i)))));
        if (prefill.rank() != null) {
            set.put("disagg_prefill_dp_rank", copyFromUtf8(prefill.rank()));
        }
        return LegBodies.withOnly(original, set);
    }

    /** SGLang's decode looks for the KV on the rank that the room implies, unless the API lets it be told another. */
    static Target aim(Target picked, Api api) {
        return api == Api.CHAT_COMPLETIONS || api == Api.COMPLETIONS ? picked : picked.withRank(null);
    }

    private static String forEachPrompt(int batch, IntFunction<String> value) {
        return batch == 0
                ? value.apply(0)
                : IntStream.range(0, batch).mapToObj(value).collect(Collectors.joining(",", "[", "]"));
    }

    private static final class Prefill extends WholeAnswer {
        private final Forwarding forwarding;
        private final Address address;

        Prefill(Forwarding forwarding, Address address) {
            super(forwarding.reply(), 1);
            this.forwarding = forwarding;
            this.address = address;
        }

        @Override
        public void onSent() {
            forwarding.onLegSent();
        }

        @Override
        public void onChunk(ByteString chunk) throws Rejection {
            if (!succeeded()) {
                super.onChunk(chunk);
            }
        }

        @Override
        public void onEnd() throws Rejection {
            if (succeeded()) {
                forwarding.onPrefillEnded(Outcome.ANSWERED, false);
            } else if (endsRequest(Blame.ofStatus(status), "it answered " + status)) {
                if (forwarding.hasBegun()) {
                    throw failure();
                }
                forwarding.relayPrefill(this);
            }
        }

        @Override
        public void onFailure(boolean reached, String cause) throws Rejection {
            if (endsRequest(forwarding.outcomeOf(address, reached, cause), cause)) {
                throw failure();
            }
        }

        /** Once decode gives output it has its KV, whatever becomes of this leg. */
        private boolean endsRequest(@Nullable Outcome outcome, String cause) throws Rejection {
            forwarding.report(ProxyEvent.PREFILL_FAILED, "prefill at " + address + " failed: " + cause);
            if (forwarding.hasOutput()) {
                return false;
            }
            forwarding.onPrefillEnded(outcome, true);
            return outcome == null || !forwarding.retried(address, outcome);
        }

        private static Rejection failure() {
            return new Rejection(Reason.BAD_GATEWAY, "the prefill engine failed; the log of epp has the cause");
        }
    }
}
