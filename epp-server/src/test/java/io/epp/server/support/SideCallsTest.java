package io.epp.server.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpServer;
import io.epp.datastore.support.ByteQuota;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpRequest;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class SideCallsTest {
    private static final int REPLY_BYTES = 100_000;

    private final HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    private final ByteQuota quota = new ByteQuota(150_000);

    SideCallsTest() throws IOException {
        server.createContext("/", exchange -> {
            try (exchange) {
                exchange.sendResponseHeaders(200, 0);
                exchange.getResponseBody().write(new byte[REPLY_BYTES]);
            }
        });
        server.start();
    }

    @AfterEach
    void stop() {
        server.stop(0);
    }

    private int call(int maxBytes, Reservation memory) {
        var request = HttpRequest.newBuilder(
                        URI.create("http://127.0.0.1:" + server.getAddress().getPort()))
                .build();
        return SideCalls.send(SideCalls.usualClient(), request, Duration.ofMinutes(1), maxBytes, memory)
                .join()
                .body()
                .size();
    }

    @Test
    void roomThatWasReservedIsKeptFromOtherCalls() {
        try (var first = new Reservation(quota);
                var second = new Reservation(quota)) {
            assertThat(first.tryReserve(REPLY_BYTES)).isTrue();

            assertThatThrownBy(() -> call(REPLY_BYTES, second))
                    .hasCauseInstanceOf(SideCalls.NoRoomException.class)
                    .hasMessageContaining("150000 bytes");
            assertThat(call(REPLY_BYTES, first)).isEqualTo(REPLY_BYTES);
        }
        assertThat(quota.used()).isZero();
    }

    @Test
    void replyOverItsOwnLimitFails() {
        try (var memory = new Reservation(quota)) {
            assertThatThrownBy(() -> call(REPLY_BYTES - 1, memory)).hasMessageContaining("over 99999 bytes");
        }
        assertThat(quota.used()).isZero();
    }
}
