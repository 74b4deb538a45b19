package io.epp.server.http.disagg;

import com.google.common.base.Splitter;
import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Stage;
import io.epp.server.body.request.Api;
import io.epp.server.http.Call;
import io.epp.server.http.HopHeaders;
import io.epp.server.http.ProxyEvent;
import io.epp.server.http.Reply;
import io.epp.server.http.Service;
import io.epp.server.http.Target;
import io.epp.server.request.BodyLimits;
import io.epp.server.request.Exchange;
import io.epp.server.request.Headers;
import io.epp.server.request.HeldBody;
import io.epp.server.request.PrefillReport;
import io.epp.server.request.Rejection;
import io.epp.server.tls.ClientTls;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** One port of the sidecar on a decode pod. It follows the picker's headers, but only to members of the pool. */
public final class Sidecar extends Service {
    private final Forwarder forwarder;
    private final Datastore pool;
    private final BodyLimits limits;
    private final Address engine;
    private final Map<String, ClientTls> tlsByStage;
    private final Map<Integer, Address> enginesByPort;

    /** The map gives the engine behind each of the sidecar's ports, and may still be filling. */
    public Sidecar(
            Forwarder forwarder,
            Datastore pool,
            BodyLimits limits,
            Address engine,
            Map<Integer, Address> enginesByPort,
            Map<String, ClientTls> tlsByStage) {
        this.tlsByStage = tlsByStage;
        this.forwarder = forwarder;
        this.pool = pool;
        this.limits = limits;
        this.engine = engine;
        this.enginesByPort = enginesByPort;
    }

    @Override
    protected Call begin(HttpRequest request, Reply reply) throws Rejection {
        if (isGet(request, "/health")) {
            // Not the engine's: a sidecar container must pass its probe before the engine's container starts.
            return () -> reply.whole(200, new DefaultHttpHeaders(), ByteString.EMPTY);
        }
        Headers view = HopHeaders.viewOf(request);
        long declaredLength = view.number("content-length");
        limits.checkSize(declaredLength);
        Api api = apiOf(request);
        var decode = new Target(engineOf(view), rankOf(view.get(Headers.ENGINE_RANK)), 0, tlsByStage.get(Stage.DECODE));
        Target prefill = prefillOf(view);
        boolean runsModel = api.generates() && !Api.onlyRenders(request.uri());
        List<Target> encoders = runsModel ? membersIn(view, Headers.ENCODERS, Stage.ENCODE) : List.of();
        Target source = runsModel
                ? membersIn(view, Headers.KV_SOURCE, Stage.PREFILL).stream()
                        .findFirst()
                        .orElse(null)
                : null;
        var body = new HeldBody(limits);
        return forwarder.forward(request, reply, new Routing() {
            @Override
            public HeldBody body() {
                return body;
            }

            @Override
            public CompletableFuture<Plan> plan(Executor loop) {
                var headers = HopHeaders.forEngines(request.headers(), view, Exchange.requestIdOf(view));
                if (prefill != null && runsModel) {
                    return CompletableFuture.completedFuture(new Plan(api, decode, prefill, encoders, source, headers));
                }
                String legTo = isMember(reply.clientIp()) ? reply.ownIp() : null;
                return body.work(
                        () -> {
                            body.replace(forwarder.withoutSteering(body.bytes(), api, view, legTo));
                            return new Plan(api, decode, null, encoders, source, headers);
                        },
                        loop);
            }

            @Override
            public void onPrefill(PrefillReport report) {
                reply.addHeaders(Map.of(PrefillReport.HEADER, report.toString()));
            }

            @Override
            public void releaseBody() {
                body.release();
            }

            @Override
            public void close() {
                body.release();
            }
        });
    }

    private boolean isMember(String ip) {
        return pool.snapshot().endpoints().stream()
                .anyMatch(member -> member.address().ip().equals(ip));
    }

    /** As the engine will see it, which undoes the path's escapes. */
    private static Api apiOf(HttpRequest request) throws Rejection {
        try {
            return request.method().equals(HttpMethod.POST)
                    ? Api.of(new QueryStringDecoder(request.uri()).path())
                    : Api.UNKNOWN;
        } catch (IllegalArgumentException e) {
            throw new Rejection(Rejection.Reason.BAD_REQUEST, "the request's path has a broken escape");
        }
    }

    private Address engineOf(Headers view) throws Rejection {
        String named = inEitherSpelling(view, Headers.PICKED_RANK_ADDRESS);
        if (named.isEmpty()) {
            return engine;
        }
        Address picked = addressIn(named);
        Address sibling = picked == null ? null : enginesByPort.get(picked.port());
        if (sibling == null) {
            throw new Rejection(
                    Rejection.Reason.BAD_REQUEST,
                    Headers.PICKED_RANK_ADDRESS + " names no port of this sidecar; check --data-parallel-size");
        }
        return sibling;
    }

    private @Nullable Target prefillOf(Headers view) throws Rejection {
        String list =
                view.firstOf("", Headers.PREFILLER, Headers.newSpelling(Headers.PREFILLER), Headers.OLD_PREFILLER);
        if (list.isBlank()) {
            return null;
        }
        Address address = addressIn(list.split(",", 2)[0].strip().replaceFirst("^http://", ""));
        List<Endpoint> members = pool.snapshot().endpoints();
        Target member = memberAt(address, Stage.PREFILL);
        if (member == null) {
            String cause =
                    (address == null ? "the prefill header has no ip:port, so it" : "the prefill address " + address)
                            + " is not one of the " + members.size() + " ready endpoints of the sidecar's pool";
            forwarder.proxy().report(ProxyEvent.FORBIDDEN, cause);
            throw new Rejection(Rejection.Reason.FORBIDDEN, cause);
        }
        return member.withRank(rankOf(inEitherSpelling(view, Headers.PREFILLER_RANK)));
    }

    /** The stages that these headers name are optional, so an address outside the pool is only left out. */
    private List<Target> membersIn(Headers view, String header, String stage) {
        String list = inEitherSpelling(view, header);
        List<Target> members = new ArrayList<>();
        for (String entry : list.isBlank()
                ? List.<String>of()
                : Splitter.on(',').trimResults().splitToList(list)) {
            Target member = memberAt(addressIn(entry), stage);
            if (member == null) {
                forwarder
                        .proxy()
                        .report(
                                ProxyEvent.FORBIDDEN,
                                "an address in " + header
                                        + " is no ready endpoint of the sidecar's pool, and is left out");
            } else {
                members.add(member);
            }
        }
        return members;
    }

    private @Nullable Target memberAt(@Nullable Address address, String stage) {
        return pool.snapshot().endpoints().stream()
                .filter(member -> member.address().equals(address))
                .findFirst()
                .map(member -> Target.of(member, tlsByStage.get(stage)))
                .orElse(null);
    }

    private static String inEitherSpelling(Headers view, String name) {
        return view.firstOf("", name, Headers.newSpelling(name));
    }

    private static @Nullable String rankOf(String header) throws Rejection {
        if (!header.matches("|0|[1-9]\\d{0,8}")) {
            throw new Rejection(Rejection.Reason.BAD_REQUEST, "a header that names a rank must hold a number");
        }
        return header.isEmpty() ? null : header;
    }

    private static @Nullable Address addressIn(String text) {
        try {
            return Address.parse(text);
        } catch (IllegalArgumentException e) {
            return null;
        }
    }
}
