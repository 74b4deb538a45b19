package io.epp.server.support;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;

/** Makes the picker's own calls to engines and tokenizers, with a limit on each reply's time and memory. Any thread. */
public final class SideCalls {
    private static final HttpClient HTTP = newClient().build();

    /** The body is in the pieces in which it came, so reading it as a stream copies nothing. */
    public record Reply(int status, ByteString body) {}

    /** A reply was given up for its size. */
    public static class TooLargeException extends RuntimeException {
        private static final long serialVersionUID = 1;

        private TooLargeException(String message) {
            super(message);
        }
    }

    /** The reply was within its own limit, but the memory for such calls ran out, which is no fault of the server's. */
    public static final class NoRoomException extends TooLargeException {
        private static final long serialVersionUID = 1;

        private NoRoomException(long limit) {
            super("its reply does not fit in the " + limit + " bytes that such calls share");
        }
    }

    private SideCalls() {}

    public static HttpClient.Builder newClient() {
        return HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).proxy(HttpClient.Builder.NO_PROXY);
    }

    /** It trusts what the JVM does, and shows no certificate. */
    public static HttpClient usualClient() {
        return HTTP;
    }

    /** The reply's bytes are counted in the reservation, which the caller closes once it has read them. */
    public static CompletableFuture<Reply> send(
            HttpClient client, HttpRequest request, Duration timeout, int maxBytes, Reservation memory) {
        var body = new AtomicReference<>(ByteString.EMPTY);
        var givenUp = new CompletableFuture<HttpResponse<Void>>();
        var exchange = client.sendAsync(request, HttpResponse.BodyHandlers.ofByteArrayConsumer(part -> {
            if (part.isEmpty() || givenUp.isDone()) {
                return;
            }
            ByteString soFar = Objects.requireNonNull(body.get());
            if (soFar.size() + part.get().length > maxBytes) {
                givenUp.completeExceptionally(new TooLargeException("its reply is over " + maxBytes + " bytes"));
            } else if (memory.tryUse(part.get().length)) {
                body.set(soFar.concat(UnsafeByteOperations.unsafeWrap(part.get())));
            } else {
                givenUp.completeExceptionally(new NoRoomException(memory.limit()));
            }
        }));
        // The client's own timeout ends with the headers, and only cancelling frees its connection.
        return givenUp.applyToEither(
                        exchange, response -> new Reply(response.statusCode(), Objects.requireNonNull(body.get())))
                .orTimeout(timeout.toNanos(), TimeUnit.NANOSECONDS)
                .whenComplete((whole, fault) -> {
                    if (fault != null) {
                        exchange.cancel(true);
                    }
                });
    }
}
