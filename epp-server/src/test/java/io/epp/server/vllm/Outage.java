package io.epp.server.vllm;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.HttpCaller;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodySubscribers;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** The ways in which the suite breaks a real engine, each with the {@code healthCause} that the picker must show. */
enum Outage {
    ASLEEP("asleep"),
    PAUSED("no_progress"),
    /** The engine is paused and then filled, so it refuses every request while its metrics show no load. */
    BUSY("busy"),
    KILLED("unreachable");

    final String cause;

    Outage(String cause) {
        this.cause = cause;
    }

    void begin(Engine engine) throws Exception {
        switch (this) {
            case ASLEEP -> command(engine, "/sleep?level=1");
            case PAUSED -> command(engine, "/pause?mode=keep");
            case BUSY -> {
                command(engine, "/pause?mode=keep");
                fillQueue(engine);
            }
            case KILLED -> engine.kill();
        }
    }

    /** Returns once the engine can serve again. */
    void end(Engine engine) throws Exception {
        switch (this) {
            case ASLEEP -> command(engine, "/wake_up");
            case PAUSED, BUSY -> command(engine, "/resume");
            case KILLED -> engine.restart();
        }
    }

    private static void command(Engine engine, String path) throws Exception {
        HttpResponse<String> response = engine.client.post(path, Json.object(""));
        assertThat(response.statusCode()).as("%s: %s", path, response.body()).isEqualTo(200);
    }

    /** A paused engine sends a stream's headers at once. The short answers come, unread, when it resumes. */
    private static void fillQueue(Engine engine) throws Exception {
        String body = Api.COMPLETIONS
                .streamed(Api.COMPLETIONS.request(List.of("Hello"), 1))
                .toString();
        var caller = new HttpCaller(engine.port);
        int status = 200;
        for (int sent = 0; status == 200 && sent < 2 * Setup.QUEUE_LIMIT; sent++) {
            var headed = new CompletableFuture<Integer>();
            caller.postLater(Api.COMPLETIONS.path, body, head -> {
                headed.complete(head.statusCode());
                return BodySubscribers.discarding();
            });
            status = headed.get(1, TimeUnit.MINUTES);
        }
        assertThat(status).as("the answer of a full queue").isEqualTo(503);
    }
}
