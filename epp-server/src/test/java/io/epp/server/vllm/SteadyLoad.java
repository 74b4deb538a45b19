package io.epp.server.vllm;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.epp.server.HttpCaller;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodySubscribers;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import tools.jackson.databind.node.ObjectNode;

/** Sends short unrelated requests at a fixed rate, on all four APIs, streamed and not, however slow the answers are. */
final class SteadyLoad implements AutoCloseable {
    static final int PER_SECOND = 5;

    private static final int MOST_REQUESTS = 600 * PER_SECOND;
    private static final int OUTPUT_TOKENS = 3;
    private static final Pattern LAST_EVENT = Pattern.compile("data: \\[DONE]|message_stop|response\\.completed");
    private static final Pattern FAILURE = Pattern.compile("\"error\": ?\\{|\"finish_reason\":\"abort\"");

    private final HttpCaller front;
    private final List<Call> calls = new CopyOnWriteArrayList<>();
    private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
    private final ScheduledFuture<?> sending;

    /** One request, as its client sees it so far. */
    static final class Call {
        private final long sentAt = System.nanoTime();
        private final Api api;
        private final boolean streamed;
        private final StringBuffer body = new StringBuffer();
        private volatile int status;
        private volatile String endpoint = "";
        private volatile Throwable transportError;
        private volatile Duration took;

        private Call(Api api, boolean streamed) {
            this.api = api;
            this.streamed = streamed;
        }

        boolean hasEnded() {
            return took != null;
        }

        /** A stream's headers alone do not count. */
        boolean hasBegun() {
            return status == 200 && !body.isEmpty();
        }

        boolean succeeded() {
            return hasEnded()
                    && hasBegun()
                    && transportError == null
                    && !FAILURE.matcher(body).find()
                    && (!streamed || LAST_EVENT.matcher(body).find());
        }

        /** Whether the client got an error, or an empty answer, before any part of a sound one. */
        boolean failedAtOnce() {
            String first = body.toString()
                    .lines()
                    .filter(line -> line.contains("{"))
                    .findFirst()
                    .orElse("");
            return hasEnded() && (!hasBegun() || first.matches(".*\"error\": ?\\{.*"));
        }

        boolean wasServedBy(Engine engine) {
            return succeeded() && endpoint.equals("127.0.0.1:" + engine.port);
        }

        Duration took() {
            return took;
        }

        @Override
        public String toString() {
            return "%s%s at %s: %d %s %s"
                    .formatted(
                            api,
                            streamed ? " stream" : "",
                            endpoint,
                            status,
                            body,
                            Optional.ofNullable(transportError));
        }
    }

    SteadyLoad(int port) {
        front = new HttpCaller(port);
        sending = timer.scheduleAtFixedRate(this::send, 0, 1000 / PER_SECOND, TimeUnit.MILLISECONDS);
    }

    /** In the order of sending. */
    List<Call> calls() {
        return List.copyOf(calls);
    }

    private void send() {
        int number = calls.size();
        if (number == MOST_REQUESTS) {
            throw new IllegalStateException("the load has run for longer than any test needs");
        }
        // Cycles of seven and three keep the kinds of request out of step with a rotation over four engines.
        var call = new Call(Api.values()[number % 7 % 4], number % 3 != 0);
        ObjectNode body = call.api.request(List.of(Words.next(12)), OUTPUT_TOKENS);
        if (call.api == Api.RESPONSES) {
            // A stored response changes the engine's state, so the front would not send it twice.
            body.put("store", false);
        }
        calls.add(call);
        front.postLater(call.api.path, body.put("stream", call.streamed).toString(), head -> read(call, head))
                .whenComplete((response, error) -> {
                    call.transportError = error;
                    call.took = Duration.ofNanos(System.nanoTime() - call.sentAt);
                });
    }

    private static HttpResponse.BodySubscriber<Void> read(Call call, HttpResponse.ResponseInfo head) {
        call.status = head.statusCode();
        call.endpoint = head.headers().firstValue("x-epp-endpoint").orElse("");
        return BodySubscribers.ofByteArrayConsumer(
                part -> part.ifPresent(bytes -> call.body.append(new String(bytes, ISO_8859_1))));
    }

    /** Stops sending, and throws if the sender had failed. Requests in progress go on. */
    @Override
    public void close() throws ExecutionException, InterruptedException {
        try {
            if (sending.isDone()) {
                sending.get();
            }
        } finally {
            timer.shutdown();
            timer.awaitTermination(1, TimeUnit.MINUTES);
        }
    }
}
