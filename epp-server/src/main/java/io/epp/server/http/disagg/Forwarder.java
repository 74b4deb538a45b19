package io.epp.server.http.disagg;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.epp.datastore.support.Tally;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.BadBodyException;
import io.epp.server.body.request.BodyParser;
import io.epp.server.body.request.JsonObject;
import io.epp.server.body.request.SplitGuard;
import io.epp.server.http.Call;
import io.epp.server.http.Proxy;
import io.epp.server.http.ProxyEvent;
import io.epp.server.http.Reply;
import io.epp.server.request.Headers;
import io.epp.server.request.HeldBody;
import io.epp.server.request.Rejection;
import io.netty.handler.codec.http.HttpRequest;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * What all the requests of one proxy share as they are forwarded. Any thread may call.
 *
 * @param skippedSplits counts the requests that were to be split and had to run whole
 */
public record Forwarder(
        Proxy proxy,
        LegSettings settings,
        BodyParser parser,
        Tally<SplitObstacle> skippedSplits,
        LegObserver observer) {
    Connector connector() {
        return settings.connector();
    }

    /** Gives the call that forwards one request. */
    public Call forward(HttpRequest request, Reply reply, Routing routing) {
        return new Forwarding(this, request, reply, routing);
    }

    /**
     * Removes the fields that name a host or a rank from a request that runs whole. An engine may read as JSON what is none
     * here, such as UTF-16, so only a body of another content type passes unread.
     *
     * @param legTo the address that was dialled, if the client is a pod of the pool and so may be sending a prefill leg
     */
    ByteString withoutSteering(byte[] body, Api api, Headers headers, @Nullable String legTo) throws Rejection {
        JsonObject object;
        try {
            object = body.length == 0 ? null : parser.object(body);
        } catch (BadBodyException e) {
            String type = headers.get("content-type").toLowerCase(Locale.ROOT);
            if (api.generates() || type.isEmpty() || type.contains("json")) {
                throw new Rejection(Rejection.Reason.BAD_REQUEST, String.valueOf(e.getMessage()));
            }
            object = null;
        }
        if (object == null || !LegBodies.steers(object)) {
            return UnsafeByteOperations.unsafeWrap(body);
        }
        ByteString leg = legTo == null ? null : connector().asPrefillLeg(object, api, legTo);
        if (leg != null) {
            return leg;
        }
        reportSteering();
        return LegBodies.forDecode(object, null);
    }

    /**
     * The body of a request that is to be split.
     *
     * @param obstacle null unless one hand-over cannot carry it. Other pickers send the sidecar requests, and do not look for that
     */
    record SplitBody(JsonObject object, @Nullable SplitObstacle obstacle) {}

    /** Parses the held body, and removes its steering fields once, so that both legs can share its bytes. */
    SplitBody readForSplit(HeldBody body, Api api) throws Rejection {
        JsonObject object =
                objectOf(body.bytes(), Rejection.Reason.BAD_REQUEST, "the request body is not a JSON object");
        if (LegBodies.steers(object)) {
            reportSteering();
            object = LegBodies.withoutSteering(object);
            body.replace(object.bytes());
        }
        return new SplitBody(
                object, SplitGuard.obstacleIn(object.fields(), api, connector().dialect()));
    }

    JsonObject objectOf(byte[] json, Rejection.Reason reason, String otherwise) throws Rejection {
        try {
            JsonObject object = parser.object(json);
            if (object != null) {
                return object;
            }
        } catch (BadBodyException e) {
            throw new Rejection(
                    reason, reason == Rejection.Reason.BAD_REQUEST ? String.valueOf(e.getMessage()) : otherwise);
        }
        throw new Rejection(reason, otherwise);
    }

    private void reportSteering() {
        proxy.report(
                ProxyEvent.FIELDS_DROPPED,
                "a client's fields that name a host or a rank, such as kv_transfer_params, were dropped; only one proxy may run a request's legs");
    }
}
