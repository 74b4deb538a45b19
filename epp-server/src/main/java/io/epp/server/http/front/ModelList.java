package io.epp.server.http.front;

import com.google.protobuf.ByteString;
import io.epp.server.http.Call;
import io.epp.server.http.Leg;
import io.epp.server.http.Proxy;
import io.epp.server.http.Reply;
import io.epp.server.http.Target;
import io.epp.server.http.WholeAnswer;
import io.epp.server.request.Rejection;
import io.netty.handler.codec.http.DefaultHttpHeaders;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpRequest;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** Answers {@code /v1/models} with each model that any engine lists, once. */
final class ModelList implements Call {
    private static final int AT_ONCE = 32;

    /** A list takes about this many times its size as a JSON tree. */
    private static final int TREE_COPIES = 12;

    private static final long DEADLINE_SECONDS = 3;

    private final Proxy proxy;
    private final HttpRequest request;
    private final HttpHeaders headers;
    private final Reply reply;
    private final Iterator<Target> unasked;
    private final List<Leg> legs = new ArrayList<>();
    private final Map<String, JsonNode> models = new TreeMap<>();
    private int waiting;
    private boolean listed;
    private @Nullable WholeAnswer refusal;
    private @Nullable Future<?> deadline;

    ModelList(Proxy proxy, HttpRequest request, HttpHeaders headers, Reply reply, List<Target> ports) {
        this.proxy = proxy;
        this.request = request;
        this.headers = headers.remove("accept-encoding");
        this.reply = reply;
        unasked = ports.iterator();
    }

    @Override
    public void start() throws Rejection {
        deadline = reply.loop().schedule(() -> reply.attempt(this::answer), DEADLINE_SECONDS, TimeUnit.SECONDS);
        askMore();
    }

    private void askMore() throws Rejection {
        while (waiting < AT_ONCE && unasked.hasNext()) {
            waiting++;
            Target target = unasked.next();
            legs.add(new Leg(proxy, reply, request, target, headers, ByteString.EMPTY, new OneList()));
        }
        if (waiting == 0) {
            answer();
        }
    }

    private void answer() throws Rejection {
        if (listed) {
            ObjectNode list = JsonMapper.shared().createObjectNode().put("object", "list");
            list.putArray("data").addAll(models.values());
            reply.whole(
                    200,
                    new DefaultHttpHeaders().set("content-type", "application/json"),
                    ByteString.copyFromUtf8(list.toString()));
        } else if (refusal != null) {
            reply.whole(refusal.status, refusal.headers, refusal.body());
        } else {
            throw new Rejection(Rejection.Reason.NO_ENDPOINTS, "no engine of the pool has listed its models");
        }
    }

    private final class OneList extends WholeAnswer {
        OneList() {
            super(reply, TREE_COPIES);
        }

        @Override
        public void onEnd() throws Rejection {
            if (succeeded()) {
                merge();
            } else {
                refusal = this;
            }
            onDone();
        }

        /** A list that adds models stays counted, since their trees are kept. */
        private void merge() {
            int known = models.size();
            try {
                JsonNode data = JsonMapper.shared().readTree(body().newInput()).path("data");
                listed |= data.isArray();
                data.forEach(model -> models.putIfAbsent(model.path("id").toString(), model));
            } catch (JacksonException notJson) {
                // The other engines' lists still stand.
            }
            if (models.size() == known) {
                drop();
            }
        }

        @Override
        public void onFailure(boolean reached, String cause) throws Rejection {
            onDone();
        }

        private void onDone() throws Rejection {
            waiting--;
            askMore();
        }
    }

    @Override
    public void close() {
        legs.forEach(Leg::cancel);
        if (deadline != null) {
            deadline.cancel(false);
        }
    }
}
