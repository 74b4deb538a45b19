package io.epp.server.http.disagg;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.datastore.Health.Outcome;
import io.epp.scheduling.api.Stage;
import io.epp.server.body.request.JsonObject;
import io.epp.server.body.request.MediaParts;
import io.epp.server.http.Leg;
import io.epp.server.http.ProxyEvent;
import io.epp.server.http.Reply;
import io.epp.server.http.Target;
import io.epp.server.http.WholeAnswer;
import io.epp.server.request.Blame;
import io.epp.server.request.Headers;
import io.epp.server.request.HeldBody;
import io.epp.server.request.Rejection;
import io.netty.handler.codec.http.HttpHeaders;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** The encode stage of one request. Each distinct medium goes to one encoder, in a chat of its own. */
final class Encoding {
    /** The engine that computes the prompt encodes any further ones itself. */
    private static final int MAX_MEDIA = 256;

    private static final Duration PATIENCE = Duration.ofMinutes(2);
    private static final int AT_ONCE = 16;
    private static final int COPIES_OF_AN_ANSWER = 12;
    private static final String TRANSFER = "ec_transfer_params";
    private static final ByteString ONE = ByteString.copyFromUtf8("1");
    private static final Set<String> LEFT_OUT = Set.of("messages", "min_tokens", "stream_options", "n", "best_of");

    /** What the legs are made of: the request without its messages, and its media. */
    private record Work(ByteString rest, List<ByteString> media) {}

    private final Forwarding forwarding;
    private final Plan plan;
    private final Forwarding.Next<Map<String, ByteString>> next;
    private final List<Leg> legs = new ArrayList<>();
    private final List<Future<?>> deadlines = new ArrayList<>();
    private final ObjectNode transfers = JsonMapper.shared().createObjectNode();
    private Work work = new Work(ByteString.EMPTY, List.of());
    private int answered;

    /** The next step gets the fields that the later legs must carry. */
    Encoding(Forwarding forwarding, Plan plan, Forwarding.Next<Map<String, ByteString>> next) {
        this.forwarding = forwarding;
        this.plan = plan;
        this.next = next;
    }

    void start(HeldBody body) {
        forwarding.withBody(() -> workIn(body), found -> {
            work = found;
            proceed();
        });
    }

    private Work workIn(HeldBody body) throws Rejection {
        JsonObject chat = LegBodies.withoutSteering(forwarding
                .forwarder()
                .objectOf(body.bytes(), Rejection.Reason.BAD_REQUEST, "the request body is not a JSON object"));
        Map<String, ByteString> limits =
                Map.of("stream", ByteString.copyFromUtf8("false"), "max_tokens", ONE, "max_completion_tokens", ONE);
        return new Work(chat.edited(LEFT_OUT::contains, limits), MediaParts.of(chat, MAX_MEDIA));
    }

    private void proceed() throws Rejection {
        while (legs.size() < Math.min(work.media().size(), answered + AT_ONCE)) {
            int part = legs.size();
            Target encoder = plan.encoders().get(part % plan.encoders().size());
            ByteString messages = ByteString.copyFromUtf8("[{\"role\":\"user\",\"content\":[")
                    .concat(work.media().get(part))
                    .concat(ByteString.copyFromUtf8("]}]"));
            HttpHeaders headers = plan.headers()
                    .copy()
                    .remove("accept-encoding")
                    .set(Headers.REQUEST_ID, plan.headers().get(Headers.REQUEST_ID) + "-enc-" + part);
            legs.add(forwarding.send(
                    Stage.ENCODE,
                    encoder,
                    headers,
                    LegBodies.appended(work.rest(), Map.of("messages", messages)),
                    new Encoded(encoder.address())));
        }
        if (answered == work.media().size()) {
            work = new Work(ByteString.EMPTY, List.of());
            next.run(fieldsForLaterLegs());
        }
    }

    /** The threshold keeps an engine from refusing a prompt that it has not cached. */
    private Map<String, ByteString> fieldsForLaterLegs() {
        Map<String, ByteString> fields = new TreeMap<>();
        if (answered > 0) {
            fields.put("cache_hit_threshold", ByteString.copyFromUtf8("0"));
        }
        if (!transfers.isEmpty()) {
            fields.put(TRANSFER, LegBodies.jsonOf(transfers));
        }
        return fields;
    }

    void cancel() {
        legs.forEach(Leg::cancel);
        deadlines.forEach(deadline -> deadline.cancel(false));
    }

    private final class Encoded extends WholeAnswer {
        private final Address encoder;
        private final Future<?> deadline;

        Encoded(Address encoder) {
            super(forwarding.reply(), COPIES_OF_AN_ANSWER);
            this.encoder = encoder;
            Reply reply = forwarding.reply();
            deadline = reply.loop()
                    .schedule(
                            () -> reply.attempt(() -> {
                                throw failure(Outcome.STALLED, "it gave no answer in " + PATIENCE.toSeconds() + " s");
                            }),
                            PATIENCE.toSeconds(),
                            TimeUnit.SECONDS);
            deadlines.add(deadline);
        }

        @Override
        public void onEnd() throws Rejection {
            deadline.cancel(false);
            if (status / 100 == 4 && Blame.ofStatus(status) == null) {
                forwarding.relayPrefill(this);
                return;
            }
            if (!succeeded() || isTooLarge) {
                throw failure(
                        Objects.requireNonNullElse(Blame.ofStatus(status), Outcome.SERVER_ERROR),
                        isTooLarge ? "its answer is too large" : "it answered " + status);
            }
            try {
                if (forwarding.forwarder().settings().encoderCache() == LegSettings.EncoderCache.EC_NIXL
                        && JsonMapper.shared().readTree(body().newInput()).path(TRANSFER) instanceof ObjectNode given) {
                    transfers.setAll(given);
                } else {
                    drop();
                }
            } catch (JacksonException notJson) {
                throw failure(Outcome.SERVER_ERROR, "its answer is not JSON");
            }
            answered++;
            proceed();
        }

        @Override
        public void onFailure(boolean reached, String cause) throws Rejection {
            throw failure(reached ? Outcome.BROKEN_OFF : Outcome.UNREACHABLE, cause);
        }

        private Rejection failure(Outcome outcome, String cause) {
            forwarding.onEncoderFailed(encoder, outcome);
            forwarding.report(ProxyEvent.ENCODE_FAILED, "encoding at " + encoder + " failed: " + cause);
            return new Rejection(Rejection.Reason.BAD_GATEWAY, "an encoder failed: " + cause);
        }
    }
}
